// Calls the C functions in a seeded random order. None may panic or crash, and a new epoch mends everything.
//
//   misordered SHARDS MANIFEST ROUNDS
#include <algorithm>
#include <fstream>
#include <functional>
#include <random>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include <wds.h>

#include "expect.hpp"

namespace {

using Calls = std::vector<std::function<void()>>;

std::mt19937 generator;

std::uint64_t below(std::uint64_t end) { return generator() % end; }

std::uint64_t any_number() { return below(8) ? below(80) : UINT64_MAX - below(3); }

wds_status survived(wds_status status) {
  expect(status != WDS_ERROR_INTERNAL);
  return status;
}

void make_some(const Calls& calls) {
  for (int count = 0; count < 150; ++count) calls[below(calls.size())]();
}

std::string content_of(const char* path) {
  std::stringstream file;
  file << std::ifstream(path, std::ios::binary).rdbuf();
  return file.str();
}

std::string wanted_by(const wds_read* read) {
  return read ? content_of(wds_read_url(read)).substr(wds_read_offset(read), wds_read_length(read)) : "";
}

void serve(wds_machine* machine, wds_read* read) {
  const std::string bytes = wanted_by(read);
  wds_read_push(read, bytes.data(), bytes.size());
  wds_read_finish(read);
  while (wds_machine_collect(machine, read) == WDS_DEMAND_PARSE) wds_read_parse(read);
}

// What loaders and machines share.
template <class Handle, auto next, auto start, auto save, auto resume, auto request>
struct Reader {
  Handle* handle = nullptr;
  std::string state;
  std::size_t samples = 0;

  wds_status take() {
    wds_batch* batch = nullptr;
    const wds_status status = survived(next(handle, &batch, nullptr));
    samples += wds_batch_size(batch);
    wds_batch_free(batch);
    return status;
  }

  void start_over() {
    expect(start(handle, 0, nullptr) == WDS_OK);
    samples = 0;
  }

  void add_to(Calls& calls) {
    calls.insert(calls.end(), 3, [this] { take(); });
    calls.push_back([this] {
      std::size_t size = 0;
      state.resize(200);
      survived(save(handle, any_number(), state.data(), below(200), &size, nullptr));
      state.resize(size);
    });
    calls.push_back([this] {
      const std::uint64_t numbers[] = {any_number(), any_number()}, choice = below(6);
      if (choice == 0) survived(start(handle, any_number(), nullptr));
      if (choice == 1) survived(resume(handle, state.data(), state.size(), nullptr));
      if (choice == 2) survived(request(handle, numbers, below(3), nullptr));
    });
  }
};

// Reads go to either machine, get bytes twice or after their end, and outlive both.
void misuse_machines(const char* source, bool is_manifest, const wds_options* options) {
  Reader<wds_machine, wds_machine_next_batch, wds_machine_start_epoch, wds_machine_state, wds_machine_resume,
         wds_machine_request>
      machines[2];
  wds_read* reads[3] = {};
  const auto read = [&]() -> wds_read*& { return reads[below(3)]; };
  const auto machine = [&] { return machines[below(2)].handle; };
  const auto push = [&] {
    wds_read* chosen = read();
    const std::string bytes = wanted_by(chosen);
    wds_read_push(chosen, bytes.data(), below(2) ? bytes.size() : below(bytes.size() + 1));
  };
  const auto replace = [&] { wds_read_free(std::exchange(read(), wds_machine_next_read(machine()))); };
  const auto collect = [&] { wds_machine_collect(machine(), read()); };
  Calls calls{push, push, replace, replace, collect, collect,
              [&] { serve(machine(), read()); },
              [&] { wds_read_parse(read()); },
              [&] { wds_read_finish(read()); },
              [&] { below(2) ? wds_read_fail(read(), "no") : wds_read_set_shard_size(read(), any_number()); },
              [&] { wds_error_free(wds_machine_next_warning(machine())); }};
  const std::string manifest = is_manifest ? content_of(source) : "";
  const void* content = manifest.data();
  const std::size_t size = manifest.size();
  for (auto& each : machines) {
    expect(WDS_OK == (is_manifest ? wds_machine_open_manifests(1, &source, &content, &size, options, &each.handle, nullptr)
                                  : wds_machine_open(&source, 1, options, &each.handle, nullptr)));
    each.add_to(calls);
  }
  make_some(calls);
  for (auto& each : machines) {
    each.start_over();
    for (wds_status status; (status = each.take()) != WDS_END;) {
      expect(status >= WDS_OK);
      wds_read* next = wds_machine_next_read(each.handle);
      serve(each.handle, next);
      wds_read_free(next);
    }
    expect(each.samples == 72);
    wds_machine_free(std::exchange(each.handle, nullptr));
  }
  push();
  std::for_each(reads, reads + 3, wds_read_free);
}

void misuse_a_loader(const char* source, const wds_options* options) {
  Reader<wds_loader, wds_loader_next_batch, wds_loader_start_epoch, wds_loader_state, wds_loader_resume,
         wds_loader_request>
      loader;
  expect(wds_loader_open(&source, 1, options, &loader.handle, nullptr) == WDS_OK);
  const auto map = [](void*, const wds_sample*, wds_edit* edit) { wds_edit_remove(edit, "cls"); };
  Calls calls{[&] { survived(wds_loader_add_map(loader.handle, map, nullptr, nullptr, nullptr)); },
              [&] {
                const std::uint64_t number = any_number();
                wds_batch* batch = nullptr;
                if (below(4) == 0) survived(wds_loader_fetch(loader.handle, &number, below(2), &batch, nullptr));
                wds_batch_free(batch);
              }};
  loader.add_to(calls);
  make_some(calls);
  loader.start_over();
  while (loader.take() == WDS_OK) continue;
  expect(loader.samples == 72);
  wds_loader_free(loader.handle);
}

void writing_after_the_end_is_refused() {
  const char* name = "txt";
  const void* data = "a";
  const std::size_t size = 1;
  wds_writer* writer = nullptr;
  expect(wds_writer_open("late-%d.tar", nullptr, &writer, nullptr) == WDS_OK);
  expect(wds_writer_finish(writer, nullptr) == WDS_OK);
  expect(wds_writer_write(writer, "a", 1, &name, &data, &size, nullptr) == WDS_ERROR_USAGE);
  expect(wds_writer_set_classes(writer, &name, 1, nullptr) == WDS_ERROR_USAGE);
  expect(wds_writer_finish(writer, nullptr) == WDS_ERROR_USAGE);
  wds_writer_free(writer);
  wds_encoder* encoder = nullptr;
  const auto discard = [](void*, const void*, std::size_t) { return 0; };
  expect(wds_encoder_open(nullptr, discard, nullptr, &encoder, nullptr) == WDS_OK);
  expect(wds_encoder_finish(encoder, nullptr) == WDS_OK);
  expect(wds_encoder_write(encoder, "a", 1, &name, &data, &size, nullptr) == WDS_ERROR_USAGE);
  wds_encoder_free(encoder);
}

}  // namespace

int main(int, char** argv) {
  for (int round = 0; round < std::stoi(argv[3]); ++round) {
    generator.seed(static_cast<unsigned>(round));
    wds_options* options = wds_options_new();
    wds_options_set_number(options, "batch_size", 1 + below(9), nullptr);
    wds_options_set_number(options, "shuffle", below(2), nullptr);
    wds_options_set(options, "on_error", below(2) ? "skip" : "fail", nullptr);
    const bool is_manifest = round % 3 > 0;
    if (is_manifest) wds_options_set_number(options, "window_samples", below(30), nullptr);
    misuse_machines(argv[1 + is_manifest], is_manifest, options);
    misuse_a_loader(argv[1 + is_manifest], options);
    wds_options_free(options);
  }
  writing_after_the_end_is_refused();
}
