// Writes Fashion-MNIST as five shards of uneven size, sorted by class: the worst case for a loader.
//
//   gzip -dc LABELS.gz IMAGES.gz | shard_fashion 'train-%d.tar'
#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <iostream>
#include <numeric>
#include <stdexcept>
#include <string>
#include <vector>

#include <wds.hpp>

namespace {

constexpr std::size_t kPixels = 28 * 28;
// Where each shard ends, in hundredths of the data.
constexpr std::array<std::size_t, 5> kShardEnds = {31, 45, 72, 75, 100};

std::string read_bytes(std::size_t count) {
  std::string bytes(count, '\0');
  if (!std::cin.read(bytes.data(), static_cast<std::streamsize>(count))) throw std::runtime_error("the input is cut short");
  return bytes;
}

// An IDX file: a magic number, the length of each axis, and the bytes. All numbers are big-endian.
std::string read_idx() {
  const int axes = read_bytes(4)[3];
  std::size_t size = 1;
  for (int axis = 0; axis < axes; ++axis) {
    std::size_t length = 0;
    for (const char byte : read_bytes(4)) length = length << 8 | static_cast<unsigned char>(byte);
    size *= length;
  }
  return read_bytes(size);
}

void write_shards(const std::string& pattern) {
  const std::string labels = read_idx(), images = read_idx();
  if (images.size() != labels.size() * kPixels) throw std::runtime_error("give the labels first, and then their images");
  std::vector<std::size_t> order(labels.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](auto one, auto other) { return labels[one] < labels[other]; });

  std::size_t written = 0;
  for (std::size_t shard = 0; shard < kShardEnds.size(); ++shard) {
    wds::Writer writer(pattern, {{"first_shard", shard}, {"manifest", "none"}, {"overwrite", true}});
    for (; written < order.size() * kShardEnds[shard] / 100; ++written) {
      const std::size_t number = order[written];
      const std::string image = "P5 28 28 255\n" + images.substr(number * kPixels, kPixels);
      writer.write(std::to_string(number), {{"pgm", image}, {"cls", std::to_string(labels[number])}});
    }
    writer.finish();
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: gzip -dc LABELS.gz IMAGES.gz | shard_fashion PATTERN\n";
    return 2;
  }
  try {
    write_shards(argv[1]);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}
