// The caller's own maps and allocator. Include <wds.hpp>.
#ifndef WDS_HOOKS_HPP
#define WDS_HOOKS_HPP

#include <functional>

#include "sample.hpp"

namespace wds {

/// The changes that a map asks for. They are made when it returns.
class Edit {
 public:
  explicit Edit(wds_edit* handle) noexcept : handle_(handle) {}

  /// For random choices that repeat after a resume, and for any number of threads.
  std::uint64_t seed() const noexcept { return wds_edit_seed(handle_); }
  void set(const std::string& name, std::string_view data) noexcept {
    wds_edit_set(handle_, name.c_str(), data.data(), data.size());
  }
  void remove(const std::string& name) noexcept { wds_edit_remove(handle_, name.c_str()); }
  void drop_sample() noexcept { wds_edit_drop_sample(handle_); }

 private:
  wds_edit* handle_;
};

/// It runs on several threads at once. What it throws becomes an error of the kind "map_failed".
using Map = std::function<void(Sample, Edit)>;

/// Both run on any thread, and `release` perhaps after the loader is gone.
struct Allocator {
  std::function<void*(std::size_t size)> allocate;
  std::function<void(void* memory, std::size_t size)> release;
};

/// The buffers for one tensor of the batches.
struct BufferNeed {
  /// The most bytes in one. It is unknown where the data decides, as for images without a size.
  std::optional<std::uint64_t> size;
  /// The most that are in use at once, with that of the one batch that the trainer holds.
  std::uint64_t count;
};

namespace detail {

template <class Context>
void finish(void* context) noexcept {
  delete static_cast<Context*>(context);
}

inline void run_map(void* map, const wds_sample* sample, wds_edit* edit) noexcept {
  try {
    (*static_cast<const Map*>(map))(Sample(sample), Edit(edit));
  } catch (const std::exception& error) {
    wds_edit_fail(edit, error.what());
  } catch (...) {
    wds_edit_fail(edit, "it threw something that is no std::exception");
  }
}

inline void* allocate(void* allocator, std::size_t size) noexcept {
  try {
    return static_cast<const Allocator*>(allocator)->allocate(size);
  } catch (...) {
    return nullptr;
  }
}

inline void release(void* allocator, void* memory, std::size_t size) noexcept {
  static_cast<const Allocator*>(allocator)->release(memory, size);
}

}  // namespace detail

}  // namespace wds

#endif  // WDS_HOOKS_HPP
