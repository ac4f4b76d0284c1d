// A loader inside another program: its loops, its threads, its signals, its storage and its memory.
//
//   embedding MANIFEST VIEW STALLED_URL    of 60 samples, each with a ppm of noise, a cls, and its number as key
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <future>
#include <map>
#include <mutex>
#include <ranges>
#include <set>
#include <thread>

#include <wds.hpp>

#include "expect.hpp"

namespace {

using namespace std::chrono_literals;
using Numbers = std::vector<std::uint64_t>;

std::string manifest;

Numbers numbers_of(const wds::Batch& batch) {
  Numbers numbers;
  for (const wds::Sample sample : batch) {
    numbers.push_back(sample.number().value());
    expect(sample.key() == std::to_string(numbers.back()));
  }
  return numbers;
}

Numbers rest_of(wds::Loader& loader) {
  Numbers all;
  for (const wds::Batch& batch : loader) std::ranges::copy(numbers_of(batch), std::back_inserter(all));
  return all;
}

// Addresses begin with "corp://". Reads of files whose names end as `stalls` wait for `gate`.
wds::FileSystem corporate(std::string stalls = "never", std::shared_future<void> gate = {}) {
  const auto open = [](const char* address) {
    std::ifstream file(address + std::string_view("corp://").size(), std::ios::binary | std::ios::ate);
    if (!file) throw std::system_error(ENOENT, std::generic_category());
    return file;
  };
  return {[=](const char* address) { return static_cast<std::uint64_t>(open(address).tellg()); },
          [=](const char* address, std::uint64_t offset, void* buffer, std::size_t size) {
            if (std::string_view(address).find(stalls) != std::string_view::npos) gate.wait();
            // Storage may give fewer bytes than were asked for.
            const auto wanted = static_cast<std::streamsize>(std::min<std::size_t>(size, 30'000));
            return static_cast<std::size_t>(open(address).seekg(offset).read(static_cast<char*>(buffer), wanted).gcount());
          }};
}

void loops_lose_no_batch() {
  wds::Loader loader(manifest);
  for (const wds::Batch& batch : loader | std::views::take(0)) expect(batch.size() == 0);
  for (const wds::Batch& batch : loader | std::views::take(3)) expect(batch.step() < 3);
  expect(loader.step() == 3);
  const wds::Batch& held = *++loader.begin();
  expect(held.step() == 4 && loader.counter("batches") == 5);
}

void the_epoch_goes_on_after_a_fetch() {
  for (const int worker : {0, 2}) {
    const wds::Options options{{"shuffle", true}, {"batch_size", 4}, {"num_workers", 3}, {"worker", worker}};
    wds::Loader plain(manifest, options), fetching(manifest, options);
    fetching.fetch({1});
    while (const auto batch = plain.next_batch()) {
      expect(numbers_of(fetching.next_batch().value()) == numbers_of(*batch));
      expect(numbers_of(fetching.fetch({9, 5})) == Numbers{9, 5} && fetching.state() == plain.state());
    }
    expect(!fetching.next_batch() && !fetching.next_warning());
  }
}

void nothing_dangles() {
  wds::Loader loader(manifest, {{"decode", "cls"}});
  const auto sample = loader.fetch({5})[0], first = *loader.fetch({6}).begin(), kept = *loader.fetch({7})[0].keep();
  const auto tensor = loader.next_batch()->tensor("cls"), listed = loader.fetch({8}).tensors().at(0);
  const wds::Array array(std::vector<std::uint8_t>{65, 66}, {2});
  loader.fetch({9});
  expect(sample.key() == "5" && first.key() == "6" && kept.key() == "7" && kept.number() == 7);
  expect(*tensor.data<std::int64_t>() == 0 && *listed.data<std::int64_t>() == 2 && array.bytes == "AB");
}

void copies_get_crops_of_their_own() {
  const wds::Options options{{"decode", "ppm(size=16, crop=random)"}};
  wds::Loader loader(manifest, options);
  const auto crops = [&] {
    std::vector<std::string> all;
    for (int step = 0; step < 3; ++step) loader.request({0, 0});
    for (const wds::Batch& batch : loader) {
      for (const int half : {0, 768}) all.emplace_back(batch.tensor("ppm").bytes().substr(half, 768));
    }
    return all;
  };
  const auto first = crops();
  expect(std::set(first.begin(), first.end()).size() == 6);
  expect(first[0] == wds::Loader(manifest, options).next_batch()->tensor("ppm").bytes());
  expect(!loader.next_warning());
  loader.state();
  expect(std::string(loader.next_warning().value().what()).find("requested") != std::string::npos);
  loader.start_epoch(0);
  expect(crops() == first);
}

void the_data_and_the_plan_are_known() {
  wds::Loader loader(manifest, {{"shuffle", true}, {"batch_size", 8}, {"world_size", 2}, {"rank", 1}, {"tail", "pad"}});
  const wds::Dataset data = loader.dataset();
  expect(data.classes == std::vector<std::string>{"a", "b", "c"} && data.fields.size() == 3 && data.fields.at("ppm") == 60);
  expect(data.shards.size() == 3 && data.shards[2].first.ends_with("2.tar") && data.shards[2].second == 10);
  loader.start_epoch(4);
  wds::Plan plan = loader.plan();
  for (const wds::Batch& batch : loader) {
    const wds::PlannedBatch planned = plan.batch(1, batch.step()).value();
    expect(planned.samples == numbers_of(batch) && planned.padding == batch.padding());
  }
  expect(plan.batch(1, 3)->padding == 2 && !plan.batch(1, 4) && !plan.batch(2, 0));
  wds::Loader uncounted(data.shards[0].first);
  expect(!uncounted.next_batch().value()[0].number());
  thrown<wds::UsageError>([&] { uncounted.dataset(); });
  thrown<wds::UsageError>([&] { uncounted.plan(); });
}

void callbacks_give_what_files_do(const std::string& view) {
  const auto hints = std::make_shared<std::atomic<int>>(0);
  for (const bool has_cache : {false, true}) {
    for (const std::string& source : {manifest, view}) {
      wds::Options options{{"shuffle", true}, {"batch_size", 7}, {"decode", "ppm(size=8, crop=random)"}, {"threads", 3}};
      if (source == view) options.set("batch_by", "size");
      wds::FileSystem storage = corporate();
      if (has_cache) storage.read_ahead = [hints](const char*, std::uint64_t, std::uint64_t) { ++*hints; };
      wds::Loader files(source, options), own = wds::Loader::open_in(storage, "corp://" + source, options);
      for (const wds::Batch& batch : files) {
        const wds::Batch same = own.next_batch().value();
        expect(numbers_of(same) == numbers_of(batch) && same.tensor("ppm").bytes() == batch.tensor("ppm").bytes());
      }
      expect(!own.next_batch() && own.state() == files.state() && !own.next_warning());
    }
  }
  expect(*hints > 0 && hints.use_count() == 1);

  expect(thrown<wds::IoError>([] { wds::Loader::open_in(corporate(), "corp://lost.json"); }).kind() == "not_found");
  wds::FileSystem faulty = corporate();
  faulty.read_at = [](const char*, std::uint64_t, void*, std::size_t size) { return size + 1; };
  thrown<wds::IoError>([&] { wds::Loader::open_in(faulty, "corp://" + manifest); });
  thrown<wds::UnsupportedError>([] { wds::Loader::open_in(corporate(), "/data/*.tar"); });
}

wds::Loader* interrupted;

// Whatever stalls here does so for ever, so a call that is not woken hangs the test.
void expect_cancelled(wds::Loader& loader) {
  while (loader.next_batch_within(100ms).status == WDS_OK) continue;
  const std::string state = loader.state();
  interrupted = &loader;
  std::signal(SIGUSR1, [](int) { interrupted->cancel(); });
  std::jthread preempter([&] {
    std::this_thread::sleep_for(50ms);
    std::raise(SIGUSR1);
  });
  expect(thrown<wds::CancelledError>([&] { loader.next_batch(); }).kind() == "cancelled");
  thrown<wds::CancelledError>([&] { loader.next_batch(); });
  expect(loader.state() == state);
}

void cancel_ends_any_wait(const std::string& stalled_url) {
  for (const int threads : {1, 4}) {
    for (const std::string& source : {std::string("pipe:sleep 1000"), stalled_url}) {
      wds::Loader loader(source, {{"threads", threads}, {"stall_timeout", 0}});
      expect_cancelled(loader);
    }
    std::promise<void> gate;
    const std::shared_future<void> opened = gate.get_future();
    const wds::Options options{{"threads", threads}};
    wds::Loader resumed = wds::Loader::open_in(corporate("1.tar", opened), "corp://" + manifest, options);
    expect_cancelled(resumed);
    {
      wds::Loader freed = wds::Loader::open_in(corporate("1.tar", opened), "corp://" + manifest, options);
      expect_cancelled(freed);
    }
    gate.set_value();
    const std::uint64_t step = resumed.step();
    resumed.resume(resumed.state());
    const Numbers rest = rest_of(resumed);
    expect(rest.size() == 60 - step && rest[0] == step);

    // A signal that comes between two epochs must not be forgotten.
    resumed.cancel();
    resumed.start_epoch(1);
    thrown<wds::CancelledError>([&] { resumed.next_batch(); });
  }
}

void a_second_thread_is_refused() {
  wds::Loader loader("pipe:sleep 1000");
  const auto wait = [&] {
    const std::string kind(thrown<wds::Error>([&] { rest_of(loader); }).kind());
    loader.cancel();
    return kind;
  };
  auto other = std::async(std::launch::async, wait);
  expect(std::set{wait(), other.get()} == std::set<std::string>{"cancelled", "usage"});
}

void a_pool_can_be_sized() {
  const char* columns = "a=ppm(size=64, report), cls, b=ppm(size=8, dtype=float32)";
  for (const int depth : {1, 3}) {
    wds::Loader loader(manifest, {{"decode", columns}, {"batch_size", 3}, {"prefetch_batches", depth}, {"threads", 4}});
    std::map<std::size_t, std::int64_t> left;
    const std::vector<wds::BufferNeed> needs = loader.buffer_needs();
    for (const wds::BufferNeed& need : needs) left[need.size.value()] += static_cast<std::int64_t>(need.count);
    std::mutex mutex;
    const auto count = [&](std::size_t size, int more) {
      const std::lock_guard lock(mutex);
      expect((left.at(size) += more) >= 0);
    };
    loader.set_allocator({[&](std::size_t size) { return count(size, -1), std::malloc(size); },
                          [&](void* memory, std::size_t size) { count(size, 1), std::free(memory); }});
    for (int epoch = 0; epoch < 20; ++epoch) {
      loader.start_epoch(epoch);
      for (const wds::Batch& batch : loader | std::views::take(epoch)) {
        const std::vector<wds::Tensor> tensors = batch.tensors();
        expect(tensors.size() == needs.size());
        for (std::size_t n = 0; n < needs.size(); ++n) expect(tensors[n].bytes().size() == needs[n].size);
        if (epoch == 5) std::this_thread::sleep_for(20ms);
      }
    }
    const wds::Loader ended = std::move(loader);
  }
  const auto needs = wds::Loader(manifest, {{"decode", "ppm"}, {"batch_size", 2}, {"prefetch_batches", 2}}).buffer_needs();
  expect(needs.size() == 2 && !needs[0].size && needs[1].size == 2 * 3 * 8 && needs[1].count == 3);
  thrown<wds::UsageError>([] { wds::Loader(manifest, {{"decode", "cls"}}).buffer_needs(); });
}

}  // namespace

int main(int, char** argv) {
  manifest = argv[1];
  loops_lose_no_batch();
  the_epoch_goes_on_after_a_fetch();
  nothing_dangles();
  copies_get_crops_of_their_own();
  the_data_and_the_plan_are_known();
  callbacks_give_what_files_do(argv[2]);
  cancel_ends_any_wait(argv[3]);
  a_second_thread_is_refused();
  a_pool_can_be_sized();
}
