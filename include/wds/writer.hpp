// The writer of shards, and the encoder of one. Include <wds.hpp>.
#ifndef WDS_WRITER_HPP
#define WDS_WRITER_HPP

#include <exception>
#include <functional>

#include "sample.hpp"

namespace wds {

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

  /// The same with measures for "batch_by" or "pack_by", as in {{"seconds", 4.2}}. The manifest is then a view.
  template <class Fields = std::initializer_list<Field>>
  void write(std::string_view key, const Fields& fields, const std::vector<std::pair<std::string, double>>& measures) {
    const detail::Columns sample(key, fields);
    std::vector<const char*> names;
    std::vector<double> values;
    for (const auto& [name, value] : measures) {
      names.push_back(detail::Columns::terminated(name));
      values.push_back(value);
    }
    on_shard_->around(wds_writer_write_measured, handle_.get(), sample.key.c_str(), sample.names.size(),
                      sample.names.data(), sample.data.data(), sample.sizes.data(), names.size(), names.data(),
                      values.data());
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

#endif  // WDS_WRITER_HPP
