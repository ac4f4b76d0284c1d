// Errors, options and sources. Include <wds.hpp>.
#ifndef WDS_BASE_HPP
#define WDS_BASE_HPP

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "../wds.h"

namespace wds {

inline std::string_view version() noexcept { return wds_version(); }

namespace detail {

struct Free {
  void operator()(wds_options* handle) const noexcept { wds_options_free(handle); }
  void operator()(wds_loader* handle) const noexcept { wds_loader_free(handle); }
  void operator()(wds_machine* handle) const noexcept { wds_machine_free(handle); }
  void operator()(wds_dataset* handle) const noexcept { wds_dataset_free(handle); }
  void operator()(wds_plan* handle) const noexcept { wds_plan_free(handle); }
  void operator()(wds_read* handle) const noexcept { wds_read_free(handle); }
  void operator()(wds_writer* handle) const noexcept { wds_writer_free(handle); }
  void operator()(wds_encoder* handle) const noexcept { wds_encoder_free(handle); }
  void operator()(wds_arrays* handle) const noexcept { wds_arrays_free(handle); }
  void operator()(wds_batch* handle) const noexcept { wds_batch_free(handle); }
  void operator()(wds_sample* handle) const noexcept { wds_sample_free(handle); }
};

template <class Handle>
using Owner = std::unique_ptr<Handle, Free>;

struct MoveOnly {
  MoveOnly() = default;
  MoveOnly(MoveOnly&&) = default;
  MoveOnly& operator=(MoveOnly&&) = default;
};

/// Keeps alive what a view looks at.
using Share = std::shared_ptr<const void>;

inline std::string_view view(const char* text) noexcept { return text ? text : ""; }

inline std::optional<std::uint64_t> known(std::uint64_t value) noexcept {
  if (value == UINT64_MAX) return std::nullopt;
  return value;
}

}  // namespace detail

/// The base of what wds throws, and the type of its warnings.
class Error : public std::runtime_error {
 public:
  /// Takes over a handle.
  explicit Error(wds_error* handle) : Error(std::shared_ptr<wds_error>(handle, wds_error_free)) {}

  wds_status status() const noexcept { return wds_error_status(handle_.get()); }
  /// The exact cause as a stable name, such as "missing_end".
  std::string_view kind() const noexcept { return detail::view(wds_error_kind(handle_.get())); }
  /// Empty if the error has no such place; likewise member().
  std::string_view shard() const noexcept { return detail::view(wds_error_shard(handle_.get())); }
  std::string_view member() const noexcept { return detail::view(wds_error_member(handle_.get())); }
  std::optional<std::uint64_t> offset() const noexcept {
    const std::int64_t offset = wds_error_offset(handle_.get());
    if (offset < 0) return std::nullopt;
    return static_cast<std::uint64_t>(offset);
  }

 private:
  explicit Error(std::shared_ptr<wds_error> handle)
      : std::runtime_error(std::string(detail::view(wds_error_message(handle.get())))),
        handle_(std::move(handle)) {}

  std::shared_ptr<wds_error> handle_;
};

/// Fix the call, the options or the sources.
struct UsageError : Error {
  using Error::Error;
};
/// The bytes could not be had.
struct IoError : Error {
  using Error::Error;
};
/// The bytes are damaged, or are not what was asked for.
struct DataError : Error {
  using Error::Error;
};
/// Raise the limit that the message names.
struct LimitError : Error {
  using Error::Error;
};
/// This build cannot read the format or reach the source.
struct UnsupportedError : Error {
  using Error::Error;
};
/// You have cancelled the loader.
struct CancelledError : Error {
  using Error::Error;
};

namespace detail {

/// Calls a function whose last argument is the error, and throws that.
template <class Function, class... Arguments>
wds_status call(Function function, Arguments... arguments) {
  wds_error* error = nullptr;
  const wds_status status = function(arguments..., &error);
  if (status >= WDS_OK) return status;
  if (status == WDS_ERROR_USAGE) throw UsageError(error);
  if (status == WDS_ERROR_IO) throw IoError(error);
  if (status == WDS_ERROR_DATA) throw DataError(error);
  if (status == WDS_ERROR_LIMIT) throw LimitError(error);
  if (status == WDS_ERROR_UNSUPPORTED) throw UnsupportedError(error);
  if (status == WDS_ERROR_CANCELLED) throw CancelledError(error);
  throw Error(error);
}

}  // namespace detail

/// One option's name and value: text, a whole number or a bool.
struct Option {
  Option(std::string option, std::string text) : name(std::move(option)), value(std::move(text)) {}
  template <class Number, std::enable_if_t<std::is_integral_v<Number>, int> = 0>
  Option(std::string option, Number number) : Option(std::move(option), std::to_string(number)) {}

  std::string name;
  std::string value;
};

/// Options by name. An unknown name or a bad value throws UsageError.
class Options {
 public:
  Options() = default;
  Options(std::initializer_list<Option> options) {
    for (const Option& option : options) set(option.name, option.value);
  }

  template <class Value>
  Options& set(std::string name, Value value) {
    const Option option(std::move(name), std::move(value));
    detail::call(wds_options_set, handle_.get(), option.name.c_str(), option.value.c_str());
    return *this;
  }

  const wds_options* handle() const noexcept { return handle_.get(); }

 private:
  detail::Owner<wds_options> handle_{wds_options_new()};
};

/// One source, or several.
class Sources {
 public:
  Sources(const char* source) : sources_{std::string(detail::view(source))} {}
  Sources(std::string source) : sources_{std::move(source)} {}
  Sources(std::vector<std::string> sources) : sources_(std::move(sources)) {}
  Sources(std::initializer_list<std::string> sources) : sources_(sources) {}

  std::vector<const char*> pointers() const {
    std::vector<const char*> pointers;
    for (const std::string& source : sources_) pointers.push_back(source.c_str());
    return pointers;
  }

 private:
  std::vector<std::string> sources_;
};

}  // namespace wds

#endif  // WDS_BASE_HPP
