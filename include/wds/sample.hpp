// Batches, samples and fields. Include <wds.hpp>.
#ifndef WDS_SAMPLE_HPP
#define WDS_SAMPLE_HPP

#include <cstddef>
#include <iterator>

#include "tensor.hpp"

namespace wds {

namespace detail {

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
  Positions(const Handle* handle, std::size_t position, Share owner = {})
      : handle_(handle), position_(position), owner_(std::move(owner)) {}
  Value operator*() const {
    Value value = get(handle_, position_);
    if constexpr (std::is_same_v<Handle, wds_batch>) value.owner_ = owner_;
    return value;
  }
  Positions& operator++() { return ++position_, *this; }
  Positions operator++(int) { return Positions(handle_, position_++, owner_); }
  bool operator==(const Positions& other) const { return position_ == other.position_; }
  bool operator!=(const Positions& other) const { return !(*this == other); }

 private:
  const Handle* handle_ = nullptr;
  std::size_t position_ = 0;
  Share owner_;
};

}  // namespace detail

struct Field {
  std::string_view name;
  std::string_view data;
};

class KeptSample;

/// One sample, and a range of its fields. One that comes from a Batch keeps that alive.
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
  /// Its number in the dataset, as a plan gives it and a request takes it. There is none without a manifest.
  std::optional<std::uint64_t> number() const noexcept { return detail::known(wds_sample_number(handle_)); }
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

  /// A copy that keeps only its own bytes alive.
  KeptSample keep() const;

 private:
  friend class KeptSample;
  template <class Value, class Handle, Value (*)(const Handle*, std::size_t)>
  friend class detail::Positions;
  const wds_sample* handle_;
  detail::Share owner_;
};

/// Owns a sample, and is used like a pointer to it.
class KeptSample {
 public:
  explicit KeptSample(wds_sample* handle) noexcept : view_(handle) { view_.owner_ = detail::Owner<wds_sample>(handle); }
  const Sample& operator*() const noexcept { return view_; }
  const Sample* operator->() const noexcept { return &view_; }

 private:
  Sample view_;
  detail::MoveOnly move_only_;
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

  explicit Batch(wds_batch* handle) noexcept : handle_(detail::Owner<wds_batch>(handle)) {}

  std::size_t size() const noexcept { return wds_batch_size(handle_.get()); }
  std::uint64_t step() const noexcept { return wds_batch_step(handle_.get()); }
  /// How many samples at the end are repeats that only fill the batch.
  std::size_t padding() const noexcept { return wds_batch_padding(handle_.get()); }
  Sample operator[](std::size_t position) const { return *iterator(handle_.get(), position, handle_); }
  iterator begin() const noexcept { return {handle_.get(), 0, handle_}; }
  iterator end() const noexcept { return {handle_.get(), size()}; }

  /// With the option "buckets", the height and the width that its images take. Otherwise both are 0.
  std::pair<std::uint64_t, std::uint64_t> bucket() const noexcept {
    return {wds_batch_bucket_height(handle_.get()), wds_batch_bucket_width(handle_.get())};
  }

  /// The row that holds a sample, and the first and the number of its tokens there.
  struct Segment {
    std::uint64_t row, start, length;
  };
  /// With the option "pack_by", the number of rows, and a segment for each sample.
  std::uint64_t row_count() const noexcept { return wds_batch_row_count(handle_.get()); }
  std::vector<Segment> segments() const {
    std::vector<Segment> all;
    Segment next{};
    while (wds_batch_segment(handle_.get(), all.size(), &next.row, &next.start, &next.length)) all.push_back(next);
    return all;
  }

  /// Throws std::out_of_range unless the option "decode" asks for it.
  Tensor tensor(const std::string& name) const {
    if (const wds_tensor* found = wds_batch_tensor(handle_.get(), name.c_str())) return shared(found);
    throw std::out_of_range("the batch has no tensor \"" + name + '"');
  }
  std::vector<Tensor> tensors() const {
    std::vector<Tensor> all;
    while (const wds_tensor* next = wds_batch_tensor_at(handle_.get(), all.size())) all.push_back(shared(next));
    return all;
  }

 private:
  Tensor shared(const wds_tensor* handle) const {
    Tensor found(handle);
    found.owner_ = handle_;
    return found;
  }

  std::shared_ptr<wds_batch> handle_;
  detail::MoveOnly move_only_;
};

}  // namespace wds

#endif  // WDS_SAMPLE_HPP
