// wds.hpp: moves, ranges, views, exceptions and the machine.
//
//   wrapper SHARD CUT_SHARD
#include <fstream>
#include <iterator>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include <wds.hpp>

#include "expect.hpp"

namespace {

template <class... Types>
constexpr bool kMoveOnly = ((!std::is_copy_constructible_v<Types> && std::is_move_constructible_v<Types>) && ...);
static_assert(kMoveOnly<wds::Loader, wds::Machine, wds::Batch, wds::Read, wds::Options, wds::KeptSample>);

void drain(wds::Loader loader) {
  while (loader.next_batch()) continue;
}

void views_and_moves(const std::string& shard) {
  std::vector<wds::Batch> batches;
  {
    wds::Loader first({shard, shard}, {{"batch_size", 32}, {"fields", "label=cls,txt"}, {"tail", "pad"}});
    wds::Loader loader = std::move(first);
    for (wds::Batch& batch : loader) batches.push_back(std::move(batch));
    expect(loader.counter("batches") == 3);
  }
  expect(batches.size() == 3 && batches[2].step() == 2 && batches[2].padding() == 16);
  const wds::Sample sample = batches[0][3];
  expect(sample.key() == "0-03" && sample.url() == shard && sample.index_in_shard() == 3 && sample.offset() == 6144);
  expect(sample["label"] == "cls 3" && !sample.find("cls") && (*sample.begin()).name == "label");
  expect(sample["txt"].data() == sample.field(1).data.data());
  thrown<std::out_of_range>([&] { sample.field(2); });
  thrown<std::out_of_range>([&] { batches[0][32].key(); });
  const wds::KeptSample kept = sample.keep();
  batches.clear();
  expect((*kept)["txt"] == "txt 3");
}

void typed_exceptions(const std::string& shard, const std::string& cut) {
  thrown<wds::UsageError>([] { wds::Options().set("batchsize", 1); });
  thrown<wds::UsageError>([] { wds::Options().set("seed", -1); });
  thrown<wds::IoError>([&] { drain(wds::Loader(shard + ".gone")); });
  thrown<wds::LimitError>([&] { drain(wds::Loader(shard, {{"max_fields", 1}})); });
  thrown<wds::UnsupportedError>([] { drain(wds::Loader("gopher://127.0.0.1/a.tar")); });
  const auto error = thrown<wds::DataError>([&] { drain(wds::Loader(cut)); });
  expect(error.kind() == "truncated" && error.shard() == cut && error.member() == "0-01.txt" && error.offset() == 2562u);

  std::vector<std::string> kinds;
  wds::Loader loader(cut, {{"on_error", "skip"}});
  loader.on_warning([&](const wds::Error& warning) { kinds.emplace_back(warning.kind()); });
  expect(std::distance(loader.begin(), loader.end()) == 1 && kinds == std::vector<std::string>{"truncated"});
}

void machine_shares_a_hosts_buffer() {
  // Large enough in its archive to stay where it is.
  std::ifstream file("large.tar", std::ios::binary);
  const auto bytes = std::make_shared<std::string>(std::istreambuf_iterator<char>(file), std::istreambuf_iterator<char>());
  wds::Machine machine("anything");
  expect(machine.next_batch().status == WDS_PENDING);
  std::optional<wds::Read> read = machine.next_read();
  expect(read->url() == "anything" && read->offset() == 0 && machine.collect(*read) == WDS_DEMAND_BYTES);
  read->push(*bytes, bytes);
  read->finish();
  expect(machine.collect(*read) == WDS_DEMAND_CLOSE);
  std::optional<wds::Batch> batch = machine.next_batch().batch;
  expect((*batch)[0]["bin"].data() == bytes->data() + 512 && bytes.use_count() == 2);
  batch.reset();
  expect(bytes.use_count() == 1 && machine.next_batch().batch && machine.next_batch().status == WDS_END);

  machine.start_epoch(1);
  read = machine.next_read();
  read->fail("the tape is torn");
  machine.collect(*read);
  expect(std::string(thrown<wds::IoError>([&] { machine.next_batch(); }).what()).find("torn") != std::string::npos);
}

}  // namespace

int main(int, char** argv) {
  views_and_moves(argv[1]);
  typed_exceptions(argv[1], argv[2]);
  machine_shares_a_hosts_buffer();
}
