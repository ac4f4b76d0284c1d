// Decoded columns, and arrays to write. Include <wds.hpp>.
#ifndef WDS_TENSOR_HPP
#define WDS_TENSOR_HPP

#include "base.hpp"

namespace wds {

namespace detail {

template <class Number>
std::string dtype_of() {
  static_assert(std::is_arithmetic_v<Number>, "a tensor holds numbers");
  if (std::is_same_v<Number, bool>) return "bool";
  const std::string bits = std::to_string(8 * sizeof(Number));
  if (std::is_floating_point<Number>::value) return "float" + bits;
  return (std::is_signed<Number>::value ? "int" : "uint") + bits;
}

}  // namespace detail

/// A decoded column. One that comes from a Batch keeps that alive.
class Tensor {
 public:
  explicit Tensor(const wds_tensor* handle) noexcept : handle_(handle) {}

  std::string_view name() const noexcept { return detail::view(wds_tensor_name(handle_)); }
  /// NumPy's name for the type of its numbers.
  std::string_view dtype() const noexcept { return detail::view(wds_tensor_dtype(handle_)); }
  std::vector<std::int64_t> shape() const {
    std::size_t rank = 0;
    const std::uint64_t* lengths = wds_tensor_shape(handle_, &rank);
    return std::vector<std::int64_t>(lengths, lengths + rank);
  }

  std::string_view bytes() const noexcept {
    std::size_t size = 0;
    const void* start = wds_tensor_data(handle_, &size);
    return {static_cast<const char*>(start), size};
  }
  /// Its numbers in row-major order. Throws std::invalid_argument if they are of another type.
  template <class Number>
  const Number* data() const {
    if (dtype() == detail::dtype_of<Number>()) return static_cast<const Number*>(wds_tensor_data(handle_, nullptr));
    throw std::invalid_argument("the tensor \"" + std::string(name()) + "\" holds " + std::string(dtype()));
  }

  /// Shares the memory and outlives the batch, as in at::fromDLPack(tensor.to_dlpack()).
  [[nodiscard]] DLManagedTensor* to_dlpack() const noexcept { return wds_tensor_to_dlpack(handle_); }
  [[nodiscard]] DLManagedTensorVersioned* to_dlpack_versioned() const noexcept {
    return wds_tensor_to_dlpack_versioned(handle_);
  }

 private:
  friend class Batch;
  const wds_tensor* handle_;
  detail::Share owner_;
};

/// A view of a row-major array that is to be written.
struct Array {
  template <class Number>
  Array(const std::vector<Number>& numbers, std::vector<std::uint64_t> lengths, std::string label = {})
      : Array(detail::dtype_of<Number>(), {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(Number)},
              std::move(lengths), std::move(label)) {}
  /// It takes a temporary over.
  template <class Number>
  Array(std::vector<Number>&& numbers, std::vector<std::uint64_t> lengths, std::string label = {})
      : Array(std::as_const(numbers), std::move(lengths), std::move(label)) {
    owner_ = std::make_shared<std::vector<Number>>(std::move(numbers));
  }
  /// For any type, such as "float16".
  Array(std::string type, std::string_view numbers, std::vector<std::uint64_t> lengths, std::string label = {})
      : dtype(std::move(type)), bytes(numbers), shape(std::move(lengths)), name(std::move(label)) {}

  std::string dtype;
  std::string_view bytes;
  std::vector<std::uint64_t> shape;
  std::string name;

 private:
  detail::Share owner_;
};

/// The bytes for a field whose name ends in npy, npz or ten, and perhaps .gz.
inline std::string encode(const std::string& field, const std::vector<Array>& arrays) {
  const detail::Owner<wds_arrays> list(wds_arrays_new());
  for (const Array& array : arrays) {
    detail::call(wds_arrays_add, list.get(), array.name.c_str(), array.dtype.c_str(), array.shape.data(),
                 array.shape.size(), array.bytes.data(), array.bytes.size());
  }
  const void* data = nullptr;
  std::size_t size = 0;
  detail::call(wds_arrays_encode, list.get(), field.c_str(), &data, &size);
  return {static_cast<const char*>(data), size};
}

}  // namespace wds

#endif  // WDS_TENSOR_HPP
