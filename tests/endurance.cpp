// Memory, threads and descriptors must stay flat over many loaders and many epochs.
//
//   endurance SHARDS MANIFEST
#include <malloc.h>

#include <filesystem>
#include <fstream>
#include <iostream>

#include <wds.hpp>

namespace {

long entries(const char* folder) {
  return std::distance(std::filesystem::directory_iterator(folder), std::filesystem::directory_iterator());
}

struct Usage {
  long threads = entries("/proc/self/task"), descriptors = entries("/proc/self/fd"), resident = 0;
  long heap = static_cast<long>(mallinfo2().uordblks);

  Usage() {
    long pages = 0;
    std::ifstream("/proc/self/statm") >> pages >> pages;
    resident = pages * 4096;
  }
};

// The first tenth fills the allocator's caches. A loader that is open adds threads if its reads have to wait.
template <class Step>
bool stays_flat(const char* what, int rounds, long spare_threads, Step step) {
  for (int round = 0; round < rounds / 10; ++round) step(round);
  const Usage before;
  for (int round = rounds / 10; round < rounds; ++round) step(round);
  const Usage after;
  if (after.threads <= before.threads + spare_threads && after.descriptors <= before.descriptors + 2 &&
      after.heap < before.heap + 500'000 && after.resident < before.resident + 30'000'000) {
    return true;
  }
  std::cerr << what << " added " << after.threads - before.threads << " threads, " << after.descriptors - before.descriptors
            << " descriptors, " << after.heap - before.heap << " bytes of heap and " << after.resident - before.resident
            << " resident\n";
  return false;
}

}  // namespace

int main(int, char** argv) {
  const wds::Options options{{"shuffle", true}, {"batch_size", 8}, {"decode", "txt"}, {"threads", 2}};
  const std::string sources[] = {argv[1], argv[2], std::string("pipe:cat ") + argv[1]};
  // A thread that has been joined can still be listed for a moment.
  bool is_flat = stays_flat("loaders", 10'000, 3, [&](int round) {
    wds::Loader loader(sources[round % 50 == 0 ? 2 : round % 2], options);
    for (int step = 0; step < round % 3; ++step) loader.next_batch().value();
  });
  for (const char* source : {argv[1], argv[2]}) {
    wds::Loader loader(source, options);
    is_flat &= stays_flat("epochs", 1000, 64, [&](int epoch) {
      loader.start_epoch(static_cast<std::uint64_t>(epoch));
      while (loader.next_batch()) continue;
    });
    is_flat &= loader.counter("samples") == 72'000;
  }
  return is_flat ? 0 : 1;
}
