// The loader that does its own I/O. Include <wds.hpp>.
#ifndef WDS_LOADER_HPP
#define WDS_LOADER_HPP

#include <chrono>
#include <functional>
#include <mutex>

#include "file_system.hpp"
#include "hooks.hpp"
#include "machine.hpp"

namespace wds {

/// The loader that does its own I/O. As a range it yields what is left of the epoch.
class Loader : public detail::Reader<wds_loader, wds_loader_start_epoch, wds_loader_state, wds_loader_resume,
                                     wds_loader_position, wds_loader_request, wds_loader_next_warning,
                                     wds_loader_counter, wds_loader_dataset, wds_loader_plan> {
  struct Loop {
    std::optional<Batch> batch;
    bool has_asked = false;
  };

 public:
  /// It asks for a batch only when that is looked at, so that std::views::take leaves the next one alone.
  class iterator {
   public:
    using iterator_category = std::input_iterator_tag;
    using value_type = Batch;
    using difference_type = std::ptrdiff_t;
    using pointer = Batch*;
    using reference = Batch&;

    iterator() = default;
    explicit iterator(Loader* loader) : loader_(loader), loop_(loader->begin_loop()) {}
    /// Move from it to keep the batch.
    Batch& operator*() const { return current().value(); }
    Batch* operator->() const { return &**this; }
    iterator& operator++() {
      current();
      loop_->has_asked = false;
      return *this;
    }
    void operator++(int) { ++*this; }
    bool operator==(const iterator& other) const { return is_at_end() == other.is_at_end(); }
    bool operator!=(const iterator& other) const { return !(*this == other); }

   private:
    std::optional<Batch>& current() const {
      if (!loop_->has_asked) {
        // Freed first, so that its buffers can take the next batch.
        loop_->batch.reset();
        loop_->batch = loader_->next_batch();
        loop_->has_asked = true;
      }
      return loop_->batch;
    }
    bool is_at_end() const { return !loop_ || !current(); }

    Loader* loader_ = nullptr;
    std::shared_ptr<Loop> loop_;
  };

  explicit Loader(const Sources& sources, const Options& options = {}) {
    const std::vector<const char*> names = sources.pointers();
    wds_loader* handle = nullptr;
    detail::call(wds_loader_open, names.data(), names.size(), options.handle(), &handle);
    handle_.reset(handle);
  }

  /// A loader whose bytes all come from your own file system.
  static Loader open_in(FileSystem files, const Sources& sources, const Options& options = {}) {
    const std::vector<const char*> names = sources.pointers();
    const auto read_ahead = files.read_ahead ? detail::read_ahead : nullptr;
    wds_loader* handle = nullptr;
    detail::call(wds_loader_open_in, detail::size_of, detail::read_at, read_ahead, detail::finish<FileSystem>,
                 new FileSystem(std::move(files)), names.data(), names.size(), options.handle(), &handle);
    Loader loader;
    loader.handle_.reset(handle);
    return loader;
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
  /// What the allocator will be asked for, for each of a batch's tensors. It needs the option "prefetch_batches".
  std::vector<BufferNeed> buffer_needs() const {
    std::vector<BufferNeed> needs;
    std::uint64_t size = 0, count = 0;
    while (detail::call(wds_loader_buffer_need, handle_.get(), needs.size(), &size, &count) == WDS_OK) {
      needs.push_back({detail::known(size), count});
    }
    return needs;
  }

  /// Nothing at the end of the epoch.
  std::optional<Batch> next_batch() {
    // In slices, so that the warning of an outage is passed on while that lasts.
    Machine::Next next = next_batch_within(std::chrono::seconds(1));
    while (next.status == WDS_PENDING) next = next_batch_within(std::chrono::seconds(1));
    return std::move(next.batch);
  }

  /// The status is WDS_PENDING if no batch comes in that time. Reading goes on, and nothing is lost.
  Machine::Next next_batch_within(std::chrono::milliseconds limit) {
    const auto milliseconds = static_cast<std::uint64_t>(limit.count() < 0 ? 0 : limit.count());
    wds_batch* handle = nullptr;
    Machine::Next next{};
    try {
      next.status = detail::call(wds_loader_next_batch_within, handle_.get(), milliseconds, &handle);
      if (handle) next.batch.emplace(handle);
    } catch (const Error&) {
      pass_on_warnings();
      throw;
    }
    pass_on_warnings();
    return next;
  }

  /// Has the call for a batch that is waiting, or else the next one, throw CancelledError. It may come from
  /// any thread and from a signal handler.
  void cancel() const noexcept { wds_loader_cancel(handle_.get()); }

  /// The samples with these numbers, in place of earlier requests. Afterwards the epoch goes on where it stood.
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
  Loader() = default;

  /// Each loop has its own batch, so that two threads cannot free each other's.
  std::shared_ptr<Loop> begin_loop() {
    static std::mutex swapping;
    const auto loop = std::make_shared<Loop>();
    auto earlier = loop;
    const std::lock_guard<std::mutex> lock(swapping);
    latest_loop_.swap(earlier);
    return loop;
  }

  void pass_on_warnings() {
    if (!on_warning_) return;
    while (const auto warning = next_warning()) on_warning_(*warning);
  }

  /// A reference from *begin() lasts until the next loop.
  std::shared_ptr<Loop> latest_loop_;
  std::function<void(const Error&)> on_warning_;
};

}  // namespace wds

#endif  // WDS_LOADER_HPP
