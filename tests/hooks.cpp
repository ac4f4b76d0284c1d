// Tensors, maps, allocators and array encoders in C++.
//
//   hooks MANIFEST    of 150 samples, each with a ppm and with its number as key and cls
#include <atomic>
#include <cstdlib>
#include <fstream>
#include <set>

#include <wds.hpp>

#include "expect.hpp"

namespace {

int number_of(wds::Sample sample) { return std::stoi(std::string(sample.key())); }

void maps_feed_the_columns(const char* manifest) {
  std::set<std::vector<std::int32_t>> results;
  for (const int threads : {1, 4}) {
    wds::Loader loader(manifest, {{"decode", "cls, tokens(dtype=int32, fill=-1)"}, {"batch_size", 6}, {"threads", threads}});
    loader.add_filter([](wds::Sample sample) { return number_of(sample) % 3 != 0; });
    loader.add_map([](wds::Sample sample, wds::Edit edit) {
      const std::vector<std::int32_t> tokens(number_of(sample) % 3, static_cast<std::int32_t>(edit.seed() >> 40));
      edit.set("tokens", {reinterpret_cast<const char*>(tokens.data()), 4 * tokens.size()});
      edit.set("cls", std::to_string(-number_of(sample)));
      edit.remove("ppm");
    });
    std::vector<std::int32_t> all;
    for (const wds::Batch& batch : loader) {
      const wds::Tensor tokens = batch.tensor("tokens");
      expect(tokens.shape() == std::vector<std::int64_t>{4, 2} && tokens.data<std::int32_t>()[1] == -1);
      expect(batch.tensor("cls").data<std::int64_t>()[3] == -number_of(batch[3]) && batch.tensors().size() == 3);
      expect(!batch[0].find("ppm") && batch[0].field(1).name == "tokens");
      thrown<std::invalid_argument>([&] { tokens.data<float>(); });
      thrown<std::out_of_range>([&] { batch.tensor("ppm"); });
      all.insert(all.end(), tokens.data<std::int32_t>(), tokens.data<std::int32_t>() + 8);
    }
    expect(loader.counter("filtered_samples") == 50 && loader.counter("samples") == 100);
    expect(std::set<std::int32_t>(all.begin(), all.end()).size() == 101);
    thrown<wds::UsageError>([&] { loader.add_map([](wds::Sample, wds::Edit) {}); });
    results.insert(all);
  }
  expect(results.size() == 1);
}

void what_a_map_throws_follows_the_error_policy(const char* manifest) {
  const auto map = [](wds::Sample sample, wds::Edit) {
    if (number_of(sample) == 60) throw std::runtime_error("unlucky");
  };
  wds::Loader failing(manifest), skipping(manifest, {{"on_error", "skip"}});
  failing.add_map(map);
  skipping.add_map(map);
  const auto error = thrown<wds::DataError>([&] {
    while (failing.next_batch()) continue;
  });
  expect(error.kind() == "map_failed" && error.member() == "60" && failing.step() == 60);
  expect(std::string(error.what()).find("unlucky") != std::string::npos);
  expect(failing.fetch({7, 3})[1].key() == "3");
  while (skipping.next_batch()) continue;
  expect(skipping.counter("samples") == 149 && skipping.next_warning()->kind() == "map_failed");
}

void the_callers_memory_outlives_the_loader(const char* manifest) {
  const wds::Options options{{"decode", "ppm(size=4, mode=rgb)"}, {"batch_size", 10}};
  const auto lent = std::make_shared<std::atomic<int>>(0);
  std::optional<wds::Batch> batch;
  {
    wds::Loader loader(manifest, options);
    loader.set_allocator({[lent](std::size_t size) { return ++*lent, std::malloc(size); },
                          [lent](void* memory, std::size_t) { --*lent, std::free(memory); }});
    batch = loader.next_batch();
  }
  expect(*lent == 1 && batch->tensor("ppm").bytes() == wds::Loader(manifest, options).next_batch()->tensor("ppm").bytes());
  batch.reset();
  expect(*lent == 0 && lent.use_count() == 1);

  wds::Loader starved(manifest, options);
  starved.set_allocator({[](std::size_t) -> void* { throw std::bad_alloc(); }, {}});
  thrown<wds::IoError>([&] { starved.next_batch(); });
  thrown<wds::UsageError>([&] { wds::Machine("s.tar", options); });
}

void a_jpeg_error_leaks_nothing() {
  wds::Writer writer("broken.tar");
  writer.write("a", {{"jpg", "\xff\xd8\xff\xdb broken"}});
  writer.finish();
  thrown<wds::DataError>([] { wds::Loader("broken.tar", {{"decode", "jpg"}}).next_batch(); });
}

void arrays_are_encoded() {
  const std::vector<std::int8_t> small = {-1, 2};
  const wds::Array halves("float16", std::string_view("\x00\x3c\x00\xc0\x00\x38", 6), {1, 3}, "halves"), bytes(small, {2});
  std::ofstream("npy") << wds::encode("npy", {halves});
  std::ofstream("npy.gz") << wds::encode("a.npy.gz", {bytes});
  for (const char* field : {"npz", "ten"}) std::ofstream(field) << wds::encode(field, {halves, bytes});
  thrown<wds::UsageError>([&] { wds::encode("npy", {halves, bytes}); });
  thrown<wds::UsageError>([&] { wds::encode("npz", {halves, halves}); });
  thrown<wds::UsageError>([&] { wds::encode("jpg", {halves}); });
  thrown<wds::UsageError>([&] { wds::encode("npy", {wds::Array(small, {3})}); });
}

}  // namespace

int main(int, char** argv) {
  maps_feed_the_columns(argv[1]);
  what_a_map_throws_follows_the_error_policy(argv[1]);
  the_callers_memory_outlives_the_loader(argv[1]);
  a_jpeg_error_leaks_nothing();
  arrays_are_encoded();
}
