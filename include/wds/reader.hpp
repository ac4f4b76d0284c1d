// What a loader and a machine both offer. Include <wds.hpp>.
#ifndef WDS_READER_HPP
#define WDS_READER_HPP

#include <map>

#include "sample.hpp"

namespace wds {

/// What the manifests say of the data.
struct Dataset {
  /// What the numbers in the field "cls" stand for.
  std::vector<std::string> classes;
  /// How many samples have each stored field.
  std::map<std::string, std::uint64_t> fields;
  /// Each shard's address and number of samples.
  std::vector<std::pair<std::string, std::uint64_t>> shards;
};

/// One rank's batch at one step.
struct PlannedBatch {
  /// The numbers of its samples, repeats included.
  std::vector<std::uint64_t> samples;
  /// How many at the end only fill the batch.
  std::size_t padding;
};

/// Which samples each rank gets at each step of one epoch.
class Plan {
 public:
  explicit Plan(wds_plan* handle) noexcept : handle_(handle) {}

  /// Nothing past the last rank or step.
  std::optional<PlannedBatch> batch(std::uint64_t rank, std::uint64_t step) {
    std::size_t count = 0;
    if (detail::call(wds_plan_batch, handle_.get(), rank, step, nullptr, count, &count, nullptr) == WDS_END) return {};
    PlannedBatch planned{std::vector<std::uint64_t>(count), 0};
    detail::call(wds_plan_batch, handle_.get(), rank, step, planned.samples.data(), count, &count, &planned.padding);
    return planned;
  }

 private:
  detail::Owner<wds_plan> handle_;
};

namespace detail {

/// wds.h describes each function under wds_loader_.
template <class Handle, auto start, auto save, auto restore, auto locate, auto ask, auto warning, auto count,
          auto describe, auto foresee>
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
  // cppcheck-suppress danglingTemporaryLifetime ; a temporary argument outlasts the call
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

  /// Both need a manifest, and read no shard.
  Dataset dataset() const {
    wds_dataset* handle = nullptr;
    call(describe, handle_.get(), &handle);
    const Owner<wds_dataset> owner(handle);
    Dataset data;
    std::uint64_t total = 0;
    while (const char* name = wds_dataset_class(handle, data.classes.size())) data.classes.emplace_back(name);
    while (const char* name = wds_dataset_field(handle, data.fields.size(), &total)) data.fields.emplace(name, total);
    while (const char* url = wds_dataset_shard(handle, data.shards.size(), &total)) data.shards.emplace_back(url, total);
    return data;
  }
  Plan plan() const {
    wds_plan* handle = nullptr;
    call(foresee, handle_.get(), &handle);
    return Plan(handle);
  }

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
};

}  // namespace detail

}  // namespace wds

#endif  // WDS_READER_HPP
