// The model, its optimiser, and their checkpoint.
#ifndef TRAINER_LEARNER_HPP
#define TRAINER_LEARNER_HPP

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include <torch/autograd.h>
#include <torch/nn.h>
#include <torch/optim.h>
#include <torch/serialize.h>

#include "group.hpp"

class Learner {
 public:
  at::Tensor predict(const at::Tensor& images) { return model_->forward(images); }
  std::int64_t samples_seen() const { return samples_seen_; }

  // One step on the mean loss over all ranks' samples, which it returns. At an epoch's last step a
  // rank may have few samples or none, and it still takes part.
  double step(const at::Tensor& images, const at::Tensor& labels, double rate, const Group& group) {
    const std::vector<at::Tensor> weights = model_->parameters();
    const at::Tensor loss = torch::nll_loss(predict(images).log_softmax(1), labels, {}, at::Reduction::Sum);
    std::vector<at::Tensor> parts = {torch::full({1}, static_cast<float>(labels.size(0))), loss.detach().view(1)};
    for (const at::Tensor& gradient : torch::autograd::grad({loss}, weights)) parts.push_back(gradient.flatten());
    at::Tensor total = group.sum(torch::cat(parts));
    const auto samples = total[0].item<std::int64_t>();
    if (samples == 0) return 0;
    total /= samples;

    std::int64_t start = 2;
    for (const at::Tensor& weight : weights) {
      weight.mutable_grad() = total.narrow(0, start, weight.numel()).view_as(weight);
      start += weight.numel();
    }
    optimizer_.param_groups()[0].options().set_lr(rate);
    optimizer_.step();
    samples_seen_ += samples;
    return total[1].item<double>();
  }

  // The weights and the loader's state go into one file, and a kill leaves the old one or the new.
  void save(const std::string& path, const std::string& loader_state) const {
    torch::serialize::OutputArchive archive, model, optimizer;
    model_->save(model);
    optimizer_.save(optimizer);
    archive.write("model", model);
    archive.write("optimizer", optimizer);
    archive.write("samples_seen", c10::IValue(samples_seen_));
    archive.write("loader", torch::tensor(std::vector<std::uint8_t>(loader_state.begin(), loader_state.end())), true);
    archive.save_to(path + ".partial");
    std::filesystem::rename(path + ".partial", path);
  }

  // Returns the loader's state.
  std::string load(const std::string& path) {
    torch::serialize::InputArchive archive, model, optimizer;
    c10::IValue seen;
    at::Tensor state;
    archive.load_from(path);
    archive.read("model", model);
    archive.read("optimizer", optimizer);
    archive.read("samples_seen", seen);
    archive.read("loader", state, true);
    model_->load(model);
    optimizer_.load(optimizer);
    samples_seen_ = seen.toInt();
    return {static_cast<const char*>(state.data_ptr()), state.nbytes()};
  }

  // All weights as plain floats.
  std::string weights() const {
    const at::Tensor all = torch::nn::utils::parameters_to_vector(model_->parameters());
    return {static_cast<const char*>(all.data_ptr()), all.nbytes()};
  }

 private:
  static torch::nn::Sequential make_model() {
    using namespace torch::nn;
    // Every rank starts from the same weights.
    torch::manual_seed(0);
    const Conv2d first(Conv2dOptions(1, 16, 5).stride(2).padding(2));
    const Conv2d second(Conv2dOptions(16, 32, 3).stride(2).padding(1));
    const Linear hidden(32 * 7 * 7, 96);
    return Sequential(first, ReLU(), second, ReLU(), Flatten(), hidden, ReLU(), Linear(96, 10));
  }

  torch::nn::Sequential model_ = make_model();
  torch::optim::Adam optimizer_{model_->parameters()};
  std::int64_t samples_seen_ = 0;
};

#endif  // TRAINER_LEARNER_HPP
