// The loader, and the machine that a host feeds. Include <wds.hpp>.
#ifndef WDS_LOADER_HPP
#define WDS_LOADER_HPP

#include <functional>

#include "hooks.hpp"

namespace wds {

namespace detail {

/// What a Loader and a Machine both offer. wds.h describes each function under wds_loader_.
template <class Handle, auto start, auto save, auto restore, auto locate, auto ask, auto warning, auto count>
class Reader {
 public:
  void start_epoch(std::uint64_t number) { call(start, handle_.get(), number); }

  /// Bytes from which to resume after the last batch, or at a given step.
  std::string state() const { return state(step()); }
  std::string state(std::uint64_t at_step) const {
    std::size_t size = 0;
    call(save, handle_.get(), at_step, nullptr, size, &size);
    std::string bytes(size, '\0');
    call(save, handle_.get(), at_step, bytes.data(), size, &size);
    return bytes;
  }
  // cppcheck-suppress invalidLifetime ; the view is not kept past the call
  void resume(std::string_view saved) { call(restore, handle_.get(), saved.data(), saved.size()); }

  std::uint64_t epoch() const { return number(locate, "epoch"); }
  /// The next step.
  std::uint64_t step() const { return number(locate, "step"); }
  std::uint64_t rank() const { return number(locate, "rank"); }
  std::uint64_t world_size() const { return number(locate, "world_size"); }
  /// Each rank's steps in this epoch, if that is known beforehand.
  std::optional<std::uint64_t> steps() const { return known(number(locate, "steps")); }
  /// The samples in all shards, if they have a manifest.
  std::optional<std::uint64_t> samples() const { return known(number(locate, "samples")); }

  /// Queues a batch of the samples with these numbers for next_batch(), in place of the epoch.
  void request(const std::vector<std::uint64_t>& numbers) { call(ask, handle_.get(), numbers.data(), numbers.size()); }

  std::optional<Error> next_warning() {
    if (wds_error* found = warning(handle_.get())) return Error(found);
    return std::nullopt;
  }

  std::uint64_t counter(const std::string& name) const { return number(count, name.c_str()); }

 protected:
  Owner<Handle> handle_;

 private:
  template <class Function>
  std::uint64_t number(Function function, const char* name) const {
    std::uint64_t value = 0;
    call(function, handle_.get(), name, &value);
    return value;
  }

  static std::optional<std::uint64_t> known(std::uint64_t value) {
    if (value == UINT64_MAX) return std::nullopt;
    return value;
  }
};

}  // namespace detail

/// The loader that does its own I/O. As a range it yields what is left of the epoch.
class Loader : public detail::Reader<wds_loader, wds_loader_start_epoch, wds_loader_state, wds_loader_resume,
                                     wds_loader_position, wds_loader_request, wds_loader_next_warning,
                                     wds_loader_counter> {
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

  /// Maps and filters see each sample before it is decoded, in the order in which they were added.
  /// They and the allocator must be set before the first batch.
  void add_map(Map map) {
    detail::call(wds_loader_add_map, handle_.get(), detail::run_map, detail::finish<Map>, new Map(std::move(map)));
  }
  void add_filter(std::function<bool(Sample)> keeps) {
    add_map([test = std::move(keeps)](Sample sample, Edit edit) {
      if (!test(sample)) edit.drop_sample();
    });
  }
  void set_allocator(Allocator allocator) {
    detail::call(wds_loader_set_allocator, handle_.get(), detail::allocate, detail::release, detail::finish<Allocator>,
                 new Allocator(std::move(allocator)));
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

  /// The samples with these numbers, in place of the epoch or of earlier requests.
  Batch fetch(const std::vector<std::uint64_t>& numbers) {
    wds_batch* handle = nullptr;
    detail::call(wds_loader_fetch, handle_.get(), numbers.data(), numbers.size(), &handle);
    Batch batch(handle);
    pass_on_warnings();
    return batch;
  }

  iterator begin() { return iterator(this); }
  iterator end() const noexcept { return {}; }

  /// The handler is called from next_batch(). Without one, warnings wait for next_warning().
  void on_warning(std::function<void(const Error&)> handler) { on_warning_ = std::move(handler); }

 private:
  void pass_on_warnings() {
    if (!on_warning_) return;
    while (const auto warning = next_warning()) on_warning_(*warning);
  }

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

  void set_shard_size(std::uint64_t size) noexcept { wds_read_set_shard_size(handle_.get(), size); }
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
class Machine : public detail::Reader<wds_machine, wds_machine_start_epoch, wds_machine_state, wds_machine_resume,
                                      wds_machine_position, wds_machine_request, wds_machine_next_warning,
                                      wds_machine_counter> {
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

  /// A manifest that the host has read itself.
  struct Manifest {
    std::string address;
    std::string_view content;
  };

  /// What "batch_by" and "pack_by" read measures with. wds_machine_open_measured describes it. It must not throw.
  using ReadFile = std::int64_t (*)(void* context, const char* address, std::uint64_t offset, void* buffer,
                                    std::size_t size);

  static Machine from_manifests(const std::vector<Manifest>& manifests, const Options& options = {}) {
    return from_manifests(manifests, options, nullptr, nullptr);
  }

  static Machine from_manifests(const std::vector<Manifest>& manifests, const Options& options, ReadFile read,
                                void* context) {
    std::vector<const char*> addresses;
    std::vector<const void*> contents;
    std::vector<std::size_t> sizes;
    for (const Manifest& manifest : manifests) {
      addresses.push_back(manifest.address.c_str());
      contents.push_back(manifest.content.data());
      sizes.push_back(manifest.content.size());
    }
    wds_machine* handle = nullptr;
    detail::call(wds_machine_open_measured, manifests.size(), addresses.data(), contents.data(), sizes.data(), read,
                 context, options.handle(), &handle);
    return Machine(handle);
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

 private:
  explicit Machine(wds_machine* handle) noexcept { handle_.reset(handle); }
};

}  // namespace wds

#endif  // WDS_LOADER_HPP
