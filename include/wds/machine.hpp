// The loader that a host feeds. Include <wds.hpp>.
#ifndef WDS_MACHINE_HPP
#define WDS_MACHINE_HPP

#include "reader.hpp"

namespace wds {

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
                                      wds_machine_counter, wds_machine_dataset, wds_machine_plan> {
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
  using ReadMeasures = std::int64_t (*)(void* context, const char* address, std::uint64_t offset, void* buffer,
                                        std::size_t size);

  static Machine from_manifests(const std::vector<Manifest>& manifests, const Options& options = {}) {
    return from_manifests(manifests, options, nullptr, nullptr);
  }

  static Machine from_manifests(const std::vector<Manifest>& manifests, const Options& options, ReadMeasures read,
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

#endif  // WDS_MACHINE_HPP
