// The ranks of one job, joined by Gloo.
#ifndef TRAINER_GROUP_HPP
#define TRAINER_GROUP_HPP

#include <cstdlib>
#include <string>
#include <vector>

#include <torch/csrc/distributed/c10d/FileStore.hpp>
#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>

class Group {
 public:
  // The ranks meet through a file, which must be new for each launch. On several machines, put it on a
  // shared disk and name their network in GLOO_SOCKET_IFNAME.
  Group(const std::string& meeting_file, int rank, int size) {
    const char* network = std::getenv("GLOO_SOCKET_IFNAME");
    const auto options = c10d::ProcessGroupGloo::Options::create();
    options->devices.push_back(c10d::ProcessGroupGloo::createDeviceForInterface(network ? network : "lo"));
    const auto store = c10::make_intrusive<c10d::FileStore>(meeting_file, size);
    gloo_ = c10::make_intrusive<c10d::ProcessGroupGloo>(store, rank, size, options);
  }

  bool is_first() const { return gloo_->getRank() == 0; }

  // The sum over all ranks. Each of them must call this equally often.
  at::Tensor sum(const at::Tensor& own) const {
    std::vector<at::Tensor> tensors = {own};
    gloo_->allreduce(tensors)->wait();
    return tensors[0];
  }

 private:
  c10::intrusive_ptr<c10d::ProcessGroupGloo> gloo_;
};

#endif  // TRAINER_GROUP_HPP
