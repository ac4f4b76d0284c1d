// A sampler of one's own: batches with equally many samples of each class, however rare it is.
//
//   balanced train.manifest.json STEPS
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <map>
#include <random>
#include <string>
#include <vector>

#include <wds.hpp>

namespace {

constexpr int kPerClass = 4;
// Requests that wait in the loader are read ahead.
constexpr int kAhead = 8;

using Classes = std::map<std::string, std::vector<std::uint64_t>>;

// One rank that does not shuffle gets the samples in the order of their numbers.
Classes numbers_by_class(const std::string& manifest) {
  Classes classes;
  std::uint64_t number = 0;
  for (const wds::Batch& batch : wds::Loader(manifest, {{"fields", "cls"}, {"batch_size", 1024}})) {
    for (const wds::Sample sample : batch) classes[std::string(sample["cls"])].push_back(number++);
  }
  return classes;
}

// It depends on the step alone, so a job can resume anywhere. Several ranks would add theirs to the seed.
std::vector<std::uint64_t> choose(const Classes& classes, int step) {
  std::mt19937_64 generator(static_cast<std::uint64_t>(step));
  std::vector<std::uint64_t> chosen;
  for (const auto& [label, numbers] : classes) {
    for (int count = 0; count < kPerClass; ++count) chosen.push_back(numbers[generator() % numbers.size()]);
  }
  return chosen;
}

void train(const std::string& manifest, int steps) {
  const Classes classes = numbers_by_class(manifest);
  wds::Loader loader(manifest);
  loader.on_warning([](const wds::Error& warning) { std::cerr << "warning: " << warning.what() << '\n'; });
  for (int step = 0, requested = 0; step < steps; ++step) {
    while (requested < steps && requested < step + kAhead) loader.request(choose(classes, requested++));
    const wds::Batch batch = loader.next_batch().value();
    for (const wds::Sample sample : batch) std::cout << sample["cls"] << ' ';
    std::cout << '\n';
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: balanced MANIFEST STEPS\n";
    return 2;
  }
  try {
    train(argv[1], std::atoi(argv[2]));
    return 0;
  } catch (const wds::Error& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}
