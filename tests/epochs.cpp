// Planned epochs, states and requests, through the loader and through a machine that reads by range.
// It prints the last rank's keys after a resume on three ranks.
//
//   epochs MANIFEST STATE_FROM_THE_COMMAND
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <iterator>
#include <optional>
#include <string>
#include <vector>

#include <wds.hpp>

#include "expect.hpp"

namespace {

using Keys = std::vector<std::string>;

std::string content_of(std::string_view path) {
  std::ifstream file(std::string(path), std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

wds::Options order(int rank, int world_size) {
  return {{"shuffle", true}, {"batch_size", 4}, {"window_samples", 9}, {"rank", rank}, {"world_size", world_size}};
}

void append(Keys& keys, const wds::Batch& batch) {
  for (const wds::Sample sample : batch) keys.emplace_back(sample.key());
}

Keys rest_of(wds::Loader& loader) {
  Keys keys;
  for (const wds::Batch& batch : loader) append(keys, batch);
  return keys;
}

Keys rest_of(wds::Machine& machine) {
  Keys keys;
  for (auto next = machine.next_batch(); next.status != WDS_END; next = machine.next_batch()) {
    if (next.batch) {
      append(keys, *next.batch);
      continue;
    }
    wds::Read read = machine.next_read().value();
    const std::string file = content_of(read.url());
    read.set_shard_size(file.size());
    read.push(std::string_view(file).substr(read.offset(), read.length()));
    read.finish();
    while (machine.collect(read) != WDS_DEMAND_CLOSE) read.parse();
  }
  return keys;
}

void states(const std::string& manifest, const std::string& from_command) {
  wds::Loader loader(manifest, order(1, 2));
  expect(loader.steps() == 9 && loader.samples() == 72 && loader.step() == 0);
  loader.start_epoch(5);
  for (int step = 0; step < 3; ++step) loader.next_batch();
  const std::string state = loader.state();
  const Keys rest = rest_of(loader);
  expect(state == from_command && loader.state(3) == state && loader.step() == 9 && rest.size() == 24);

  loader.start_epoch(0);
  expect(thrown<wds::DataError>([&] { loader.resume("no state"); }).kind() == "bad_state");
  loader.resume(state);
  expect(loader.epoch() == 5 && loader.step() == 3 && rest_of(loader) == rest);

  const std::string content = content_of(manifest);
  wds::Machine machine = wds::Machine::from_manifests({{manifest, content}}, order(2, 3));
  wds::Loader reshaped(manifest, order(2, 3));
  machine.resume(state);
  reshaped.resume(state);
  const Keys keys = rest_of(machine);
  expect(keys == rest_of(reshaped) && machine.state() == reshaped.state() && machine.steps() == 7);
  for (const std::string& key : keys) std::cout << key << '\n';

  machine.request({71, 0});
  expect(rest_of(machine) == Keys{"2-06", "0-00"});
}

void requests(const std::string& manifest) {
  wds::Loader loader(manifest);
  loader.next_batch();
  expect(loader.fetch({41})[0].key() == "1-01" && loader.fetch({}).size() == 0);
  loader.request({3, 3});
  loader.request({70});
  expect(rest_of(loader) == Keys{"0-03", "0-03", "2-05"} && loader.step() == 1);
  thrown<wds::UsageError>([&] { loader.fetch({72}); });
  expect(!wds::Loader("no-manifest.tar").samples());
}

void buffers_and_null(const std::string& manifest) {
  const char* source = manifest.c_str();
  wds_loader* loader = nullptr;
  expect(wds_loader_open(&source, 1, nullptr, &loader, nullptr) == WDS_OK);
  char small[8];
  size_t size = 0;
  expect(wds_loader_state(loader, 0, small, sizeof small, &size, nullptr) == WDS_ERROR_USAGE && size > sizeof small);
  expect(wds_loader_state(loader, 0, nullptr, 0, nullptr, nullptr) == WDS_ERROR_USAGE);
  expect(wds_loader_resume(loader, nullptr, 9, nullptr) == WDS_ERROR_USAGE);
  expect(wds_loader_request(loader, nullptr, 1, nullptr) == WDS_ERROR_USAGE);
  expect(wds_loader_position(loader, "size", nullptr, nullptr) == WDS_ERROR_USAGE);
  wds_loader_free(loader);
}

std::int64_t read_file(void* calls, const char* address, std::uint64_t offset, void* buffer, std::size_t size) {
  ++*static_cast<int*>(calls);
  return static_cast<std::int64_t>(content_of(address).copy(static_cast<char*>(buffer), size, offset));
}

void measures_and_groups(const std::string& folder) {
  wds::Writer writer(folder + "/sized-%d.tar");
  for (int size : {1, 2, 3, 4}) writer.write(std::to_string(size), {{"txt", "a"}}, {{"n", size}});
  thrown<wds::DataError>([&] { writer.write("5", {{"txt", "a"}}); });
  writer.finish();
  const std::string view = folder + "/sized.manifest.json", content = content_of(view);

  const wds::Options packing{{"pack_by", "n"}, {"row_length", 6}, {"pack", "cut"}, {"batch_size", 2}};
  const wds::Batch rows = wds::Loader(view, packing).next_batch().value();
  const auto last = rows.segments().at(3);
  expect(rows.row_count() == 2 && rows.size() == 4 && last.row == 1 && last.start == 0 && last.length == 4);

  const wds::Options buckets{{"batch_by", "n"}, {"batch_size", 2}, {"buckets", "2x2,2x7"}};
  const auto [height, width] = wds::Loader(view, buckets).next_batch()->bucket();
  expect(height == 2 && width == 7);
  int calls = 0;
  wds::Machine machine = wds::Machine::from_manifests({{view, content}}, buckets, read_file, &calls);
  expect(rest_of(machine) == Keys{"4", "3", "2", "1"} && calls == 1);
  thrown<wds::UnsupportedError>([&] { wds::Machine::from_manifests({{view, content}}, buckets); });
}

}  // namespace

int main(int, char** argv) {
  states(argv[1], content_of(argv[2]));
  requests(argv[1]);
  buffers_and_null(argv[1]);
  measures_and_groups(std::string(argv[2]) + ".measured");
  setenv("RANK", "5", 1);
  setenv("WORLD_SIZE", "6", 1);
  const wds::Machine machine("a.tar::b-{0..9}.tar", {{"rank_from_environment", true}});
  expect(machine.rank() == 5 && machine.world_size() == 6);
}
