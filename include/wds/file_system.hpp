// The caller's own file system. Include <wds.hpp>.
#ifndef WDS_FILE_SYSTEM_HPP
#define WDS_FILE_SYSTEM_HPP

#include <cerrno>
#include <functional>
#include <system_error>

#include "base.hpp"

namespace wds {

/// Files that only you can read. The functions run on the loader's threads, several at once. To fail, they throw
/// std::system_error with an errno, which is ENOENT for a missing file. Anything else that they throw counts as EIO.
struct FileSystem {
  std::function<std::uint64_t(const char* address)> size;
  /// Copies up to `size` bytes, and returns how many: 0 at the file's end.
  std::function<std::size_t(const char* address, std::uint64_t offset, void* buffer, std::size_t size)> read_at;
  /// Set it if you have a cache. It hears which bytes will soon be read, and large samples are then read one by one.
  std::function<void(const char* address, std::uint64_t offset, std::uint64_t size)> read_ahead = nullptr;
};

namespace detail {

template <class Call>
std::int64_t count_or_errno(Call call) noexcept {
  try {
    return static_cast<std::int64_t>(call());
  } catch (const std::system_error& error) {
    const std::error_condition cause = error.code().default_error_condition();
    return cause.category() == std::generic_category() && cause.value() > 0 ? -cause.value() : -EIO;
  } catch (...) {
    return -EIO;
  }
}

inline std::int64_t size_of(void* files, const char* address) noexcept {
  return count_or_errno([=] { return static_cast<const FileSystem*>(files)->size(address); });
}

inline std::int64_t read_at(void* files, const char* address, std::uint64_t offset, void* buffer,
                            std::size_t size) noexcept {
  return count_or_errno([=] { return static_cast<const FileSystem*>(files)->read_at(address, offset, buffer, size); });
}

inline void read_ahead(void* files, const char* address, std::uint64_t offset, std::uint64_t size) noexcept {
  // The read itself will fail too, and is reported.
  count_or_errno([=] { return static_cast<const FileSystem*>(files)->read_ahead(address, offset, size), 0; });
}

}  // namespace detail

}  // namespace wds

#endif  // WDS_FILE_SYSTEM_HPP
