// libwds for C++17: move-only owners over wds.h, whose rules on threads and text hold here too.
//
//   wds::Loader loader("train-{000000..000999}.tar", {{"batch_size", 64}, {"shuffle", true}});
//   loader.on_warning([](const wds::Error& warning) { std::cerr << warning.what() << '\n'; });
//   for (const wds::Batch& batch : loader)
//     for (wds::Sample sample : batch) use(sample.key(), sample["jpg"]);
//
// Samples and string views copy nothing, and are valid for as long as their batch.
#ifndef WDS_HPP
#define WDS_HPP

#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "wds.h"

namespace wds {

inline std::string_view version() noexcept { return wds_version(); }

namespace detail {

struct Free {
  void operator()(wds_options* handle) const noexcept { wds_options_free(handle); }
  void operator()(wds_loader* handle) const noexcept { wds_loader_free(handle); }
  void operator()(wds_machine* handle) const noexcept { wds_machine_free(handle); }
  void operator()(wds_read* handle) const noexcept { wds_read_free(handle); }
  void operator()(wds_writer* handle) const noexcept { wds_writer_free(handle); }
  void operator()(wds_encoder* handle) const noexcept { wds_encoder_free(handle); }
  void operator()(wds_batch* handle) const noexcept { wds_batch_free(handle); }
  void operator()(wds_sample* handle) const noexcept { wds_sample_free(handle); }
};

template <class Handle>
using Owner = std::unique_ptr<Handle, Free>;

inline std::string_view view(const char* text) noexcept { return text ? text : ""; }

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
  throw Error(error);
}

/// Walks a small view of a handle by position.
template <class Value, class Handle, Value (*get)(const Handle*, std::size_t)>
class Positions {
 public:
  using iterator_category = std::input_iterator_tag;
  using value_type = Value;
  using difference_type = std::ptrdiff_t;
  using pointer = void;
  using reference = Value;

  Positions() = default;
  Positions(const Handle* handle, std::size_t position) : handle_(handle), position_(position) {}
  Value operator*() const { return get(handle_, position_); }
  Positions& operator++() { return ++position_, *this; }
  Positions operator++(int) { return Positions(handle_, position_++); }
  bool operator==(const Positions& other) const { return position_ == other.position_; }
  bool operator!=(const Positions& other) const { return !(*this == other); }

 private:
  const Handle* handle_ = nullptr;
  std::size_t position_ = 0;
};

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

struct Field {
  std::string_view name;
  std::string_view data;
};

class KeptSample;

/// A view of one sample, and a range of its fields.
class Sample {
  static Field field_at(const wds_sample* sample, std::size_t position) {
    std::size_t size = 0;
    const void* data = wds_sample_field_data(sample, position, &size);
    if (!data) throw std::out_of_range("the sample has no field " + std::to_string(position));
    return {wds_sample_field_name(sample, position), {static_cast<const char*>(data), size}};
  }

 public:
  using iterator = detail::Positions<Field, wds_sample, field_at>;

  explicit Sample(const wds_sample* handle) noexcept : handle_(handle) {}

  std::string_view key() const noexcept { return detail::view(wds_sample_key(handle_)); }
  std::string_view url() const noexcept { return detail::view(wds_sample_url(handle_)); }
  std::uint64_t index_in_shard() const noexcept { return wds_sample_index_in_shard(handle_); }
  std::uint64_t offset() const noexcept { return wds_sample_offset(handle_); }

  std::optional<std::string_view> find(const std::string& name) const noexcept {
    std::size_t size = 0;
    const void* data = wds_sample_get(handle_, name.c_str(), &size);
    if (!data) return std::nullopt;
    return std::string_view(static_cast<const char*>(data), size);
  }
  /// Throws std::out_of_range if there is no such field. The option "fields" rules that out.
  std::string_view operator[](const std::string& name) const {
    if (const auto data = find(name)) return *data;
    throw std::out_of_range("a sample has no field \"" + name + '"');
  }

  std::size_t size() const noexcept { return wds_sample_field_count(handle_); }
  Field field(std::size_t position) const { return field_at(handle_, position); }
  iterator begin() const noexcept { return {handle_, 0}; }
  iterator end() const noexcept { return {handle_, size()}; }

  /// A sample that outlives the batch.
  KeptSample keep() const;

 private:
  const wds_sample* handle_;
};

/// Owns a sample, and is used like a pointer to it.
class KeptSample {
 public:
  explicit KeptSample(wds_sample* handle) noexcept : handle_(handle), view_(handle) {}
  const Sample& operator*() const noexcept { return view_; }
  const Sample* operator->() const noexcept { return &view_; }

 private:
  detail::Owner<wds_sample> handle_;
  Sample view_;
};

inline KeptSample Sample::keep() const { return KeptSample(wds_sample_keep(handle_)); }

/// Owns the samples of one step, and is a range of them. It outlives its loader.
class Batch {
  static Sample sample_at(const wds_batch* batch, std::size_t position) {
    if (const wds_sample* sample = wds_batch_sample(batch, position)) return Sample(sample);
    throw std::out_of_range("the batch has no sample " + std::to_string(position));
  }

 public:
  using iterator = detail::Positions<Sample, wds_batch, sample_at>;

  explicit Batch(wds_batch* handle) noexcept : handle_(handle) {}

  std::size_t size() const noexcept { return wds_batch_size(handle_.get()); }
  std::uint64_t step() const noexcept { return wds_batch_step(handle_.get()); }
  /// How many samples at the end are repeats that only fill the batch.
  std::size_t padding() const noexcept { return wds_batch_padding(handle_.get()); }
  Sample operator[](std::size_t position) const { return sample_at(handle_.get(), position); }
  iterator begin() const noexcept { return {handle_.get(), 0}; }
  iterator end() const noexcept { return {handle_.get(), size()}; }

 private:
  detail::Owner<wds_batch> handle_;
};

/// The loader that does its own I/O. As a range it yields what is left of the epoch.
class Loader {
 public:
  class iterator {
   public:
    using iterator_category = std::input_iterator_tag;
    using value_type = Batch;
    using difference_type = std::ptrdiff_t;
    using pointer = Batch*;
    using reference = Batch&;

    iterator() = default;
    explicit iterator(Loader* loader) : loader_(loader) { ++*this; }
    /// Move from it to keep the batch.
    Batch& operator*() const { return *loader_->current_; }
    Batch* operator->() const { return &**this; }
    iterator& operator++() {
      // Freed first, so that its buffers can take the next batch.
      loader_->current_.reset();
      loader_->current_ = loader_->next_batch();
      if (!loader_->current_) loader_ = nullptr;
      return *this;
    }
    void operator++(int) { ++*this; }
    bool operator==(const iterator& other) const { return loader_ == other.loader_; }
    bool operator!=(const iterator& other) const { return !(*this == other); }

   private:
    Loader* loader_ = nullptr;
  };

  explicit Loader(const Sources& sources, const Options& options = {}) {
    const std::vector<const char*> names = sources.pointers();
    wds_loader* handle = nullptr;
    detail::call(wds_loader_open, names.data(), names.size(), options.handle(), &handle);
    handle_.reset(handle);
  }

  /// Nothing at the end of the epoch.
  std::optional<Batch> next_batch() {
    wds_batch* handle = nullptr;
    std::optional<Batch> batch;
    try {
      if (detail::call(wds_loader_next_batch, handle_.get(), &handle) == WDS_OK) batch.emplace(handle);
    } catch (const Error&) {
      pass_on_warnings();
      throw;
    }
    pass_on_warnings();
    return batch;
  }

  iterator begin() { return iterator(this); }
  iterator end() const noexcept { return {}; }

  void start_epoch(std::uint64_t epoch) { detail::call(wds_loader_start_epoch, handle_.get(), epoch); }

  /// The handler is called from next_batch(). Without one, warnings wait for next_warning().
  void on_warning(std::function<void(const Error&)> handler) { on_warning_ = std::move(handler); }
  std::optional<Error> next_warning() {
    if (wds_error* warning = wds_loader_next_warning(handle_.get())) return Error(warning);
    return std::nullopt;
  }

  std::uint64_t counter(const std::string& name) const {
    std::uint64_t value = 0;
    detail::call(wds_loader_counter, handle_.get(), name.c_str(), &value);
    return value;
  }

 private:
  void pass_on_warnings() {
    if (!on_warning_) return;
    while (const auto warning = next_warning()) on_warning_(*warning);
  }

  detail::Owner<wds_loader> handle_;
  std::optional<Batch> current_;
  std::function<void(const Error&)> on_warning_;
};

/// A stretch of a shard that a Machine asks its host for.
class Read {
 public:
  explicit Read(wds_read* handle) noexcept : handle_(handle) {}

  std::string_view url() const noexcept { return detail::view(wds_read_url(handle_.get())); }
  std::uint64_t offset() const noexcept { return wds_read_offset(handle_.get()); }
  /// UINT64_MAX means all that follow.
  std::uint64_t length() const noexcept { return wds_read_length(handle_.get()); }

  /// Copies the chunk.
  void push(std::string_view chunk) noexcept { wds_read_push(handle_.get(), chunk.data(), chunk.size()); }
  /// Copies nothing, and holds `owner` for as long as the chunk is in use.
  void push(std::string_view chunk, std::shared_ptr<const void> owner) {
    using Held = std::shared_ptr<const void>;
    const auto release = [](void* held) { delete static_cast<Held*>(held); };
    wds_read_push_shared(handle_.get(), chunk.data(), chunk.size(), release, new Held(std::move(owner)));
  }
  void parse() noexcept { wds_read_parse(handle_.get()); }
  void finish() noexcept { wds_read_finish(handle_.get()); }
  void fail(const std::string& reason) noexcept { wds_read_fail(handle_.get(), reason.c_str()); }

 private:
  friend class Machine;
  detail::Owner<wds_read> handle_;
};

/// The loader that a host feeds. wds_machine_open describes the loop.
class Machine {
 public:
  struct Next {
    /// WDS_OK with a batch; WDS_PENDING or WDS_END without.
    wds_status status;
    std::optional<Batch> batch;
  };

  explicit Machine(const Sources& sources, const Options& options = {}) {
    const std::vector<const char*> names = sources.pointers();
    wds_machine* handle = nullptr;
    detail::call(wds_machine_open, names.data(), names.size(), options.handle(), &handle);
    handle_.reset(handle);
  }

  Next next_batch() {
    wds_batch* handle = nullptr;
    const wds_status status = detail::call(wds_machine_next_batch, handle_.get(), &handle);
    if (status == WDS_OK) return {status, Batch(handle)};
    return {status, std::nullopt};
  }

  std::optional<Read> next_read() noexcept {
    if (wds_read* read = wds_machine_next_read(handle_.get())) return Read(read);
    return std::nullopt;
  }

  wds_demand collect(Read& read) noexcept { return wds_machine_collect(handle_.get(), read.handle_.get()); }

  void start_epoch(std::uint64_t epoch) { detail::call(wds_machine_start_epoch, handle_.get(), epoch); }

  std::optional<Error> next_warning() {
    if (wds_error* warning = wds_machine_next_warning(handle_.get())) return Error(warning);
    return std::nullopt;
  }

  std::uint64_t counter(const std::string& name) const {
    std::uint64_t value = 0;
    detail::call(wds_machine_counter, handle_.get(), name.c_str(), &value);
    return value;
  }

 private:
  detail::Owner<wds_machine> handle_;
};

namespace detail {

/// A handler for C to call. What it throws waits here until the call that led to it has returned.
template <class... Arguments>
struct Handler {
  int operator()(Arguments... arguments) noexcept {
    try {
      function(arguments...);
      return 0;
    } catch (...) {
      thrown = std::current_exception();
      return 1;
    }
  }

  template <class... Call>
  void around(Call... arguments) {
    try {
      call(arguments...);
    } catch (const Error&) {
      if (thrown) std::rethrow_exception(std::exchange(thrown, nullptr));
      throw;
    }
  }

  std::function<void(Arguments...)> function;
  std::exception_ptr thrown;
};

/// A sample as the arrays that C takes.
struct Columns {
  template <class Fields>
  Columns(std::string_view sample_key, const Fields& fields) : key(sample_key) {
    for (const auto& [name, payload] : fields) {
      kept.emplace_back(name);
      data.push_back(std::string_view(payload).data());
      sizes.push_back(std::string_view(payload).size());
    }
    for (const std::string& name : kept) names.push_back(terminated(name));
    terminated(key);
  }

  static const char* terminated(const std::string& name) {
    if (name.find('\0') != std::string::npos) throw std::invalid_argument("a name holds a zero byte");
    return name.c_str();
  }

  std::string key;
  std::vector<std::string> kept;
  std::vector<const char*> names;
  std::vector<const void*> data;
  std::vector<std::size_t> sizes;
};

}  // namespace detail

/// Writes numbered shards and their manifest. Without finish(), the open shard is discarded.
class Writer {
 public:
  struct Shard {
    std::string_view url;
    std::uint64_t samples;
    std::uint64_t bytes;
  };

  explicit Writer(const std::string& pattern, const Options& options = {}) {
    wds_writer* handle = nullptr;
    detail::call(wds_writer_open, pattern.c_str(), options.handle(), &handle);
    handle_.reset(handle);
  }

  /// Takes pairs of name and bytes, such as a Sample or a std::map. After DataError, writing can go on.
  template <class Fields = std::initializer_list<Field>>
  void write(std::string_view key, const Fields& fields) {
    const detail::Columns sample(key, fields);
    on_shard_->around(wds_writer_write, handle_.get(), sample.key.c_str(), sample.names.size(), sample.names.data(),
                      sample.data.data(), sample.sizes.data());
  }

  void finish() { on_shard_->around(wds_writer_finish, handle_.get()); }

  /// The handler is called from write() or finish(). What it throws stops the writer, and reaches you.
  void on_shard(std::function<void(const Shard&)> handler) {
    on_shard_->function = std::move(handler);
    const auto relay = [](void* context, const char* url, std::uint64_t samples, std::uint64_t bytes) {
      return (*static_cast<OnShard*>(context))({url, samples, bytes});
    };
    wds_writer_on_shard(handle_.get(), relay, on_shard_.get());
  }

  void set_classes(const std::vector<std::string>& classes) {
    std::vector<const char*> names;
    for (const std::string& name : classes) names.push_back(name.c_str());
    detail::call(wds_writer_set_classes, handle_.get(), names.data(), names.size());
  }

  std::optional<Error> next_warning() {
    if (wds_error* warning = wds_writer_next_warning(handle_.get())) return Error(warning);
    return std::nullopt;
  }

 private:
  using OnShard = detail::Handler<const Shard&>;
  std::unique_ptr<OnShard> on_shard_ = std::make_unique<OnShard>();
  detail::Owner<wds_writer> handle_;
};

/// Turns samples into one plain tar archive, and hands its bytes to `take` in pieces.
class Encoder {
 public:
  explicit Encoder(std::function<void(std::string_view)> take, const Options& options = {}) {
    take_->function = std::move(take);
    const auto relay = [](void* context, const void* data, std::size_t size) {
      return (*static_cast<Take*>(context))({static_cast<const char*>(data), size});
    };
    wds_encoder* handle = nullptr;
    detail::call(wds_encoder_open, options.handle(), +relay, take_.get(), &handle);
    handle_.reset(handle);
  }

  template <class Fields = std::initializer_list<Field>>
  void write(std::string_view key, const Fields& fields) {
    const detail::Columns sample(key, fields);
    take_->around(wds_encoder_write, handle_.get(), sample.key.c_str(), sample.names.size(), sample.names.data(),
                  sample.data.data(), sample.sizes.data());
  }

  void finish() { take_->around(wds_encoder_finish, handle_.get()); }

 private:
  using Take = detail::Handler<std::string_view>;
  std::unique_ptr<Take> take_ = std::make_unique<Take>();
  detail::Owner<wds_encoder> handle_;
};

}  // namespace wds

#endif  // WDS_HPP
