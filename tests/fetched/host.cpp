// Makes a shard with the system's libjpeg and zstd, and has wds read and decode it from memory.
#include <cstdio>
#include <cstdlib>
#include <iostream>

#include <jpeglib.h>
#include <zstd.h>

#include <wds.hpp>

namespace {

std::string grey_jpeg(unsigned char level) {
  jpeg_compress_struct jpeg;
  jpeg_error_mgr errors;
  unsigned char* bytes = nullptr;
  unsigned long size = 0;
  jpeg.err = jpeg_std_error(&errors);
  jpeg_create_compress(&jpeg);
  jpeg_mem_dest(&jpeg, &bytes, &size);
  jpeg.image_width = jpeg.image_height = 8;
  jpeg.input_components = 1;
  jpeg.in_color_space = JCS_GRAYSCALE;
  jpeg_set_defaults(&jpeg);
  jpeg_start_compress(&jpeg, TRUE);
  std::vector<unsigned char> row(8, level);
  for (JSAMPROW rows = row.data(); jpeg.next_scanline < 8;) jpeg_write_scanlines(&jpeg, &rows, 1);
  jpeg_finish_compress(&jpeg);
  jpeg_destroy_compress(&jpeg);
  const std::unique_ptr<unsigned char, decltype(&std::free)> owner(bytes, std::free);
  return {bytes, bytes + size};
}

}  // namespace

int main() {
  if (ZSTD_versionNumber() != ZSTD_VERSION_NUMBER) return 1;
  std::string tar;
  wds::Encoder encoder([&](std::string_view piece) { tar += piece; });
  for (const int level : {40, 200}) encoder.write(std::to_string(level), {{"jpg", grey_jpeg(level)}});
  encoder.finish();
  std::string shard(ZSTD_compressBound(tar.size()), '\0');
  shard.resize(ZSTD_compress(shard.data(), shard.size(), tar.data(), tar.size(), 3));

  wds::FileSystem memory;
  memory.size = [&](const char*) { return shard.size(); };
  memory.read_at = [&](const char*, std::uint64_t offset, void* buffer, std::size_t size) {
    return offset < shard.size() ? shard.copy(static_cast<char*>(buffer), size, offset) : 0;
  };
  for (const wds::Batch& batch : wds::Loader::open_in(memory, "memory://a.tar.zst", {{"decode", "jpg(size=4)"}})) {
    std::cout << +*batch.tensor("jpg").data<std::uint8_t>() << '\n';
  }
}
