#pragma once

// A back end with several workers, for a process that uses several GPUs.

#include <vector>

#include "pipeline/device/backend.hpp"

namespace beamsift {

// Owns one or more back ends of the same kind. worker() picks one. Used directly, it allocates on the first,
// and reports the free memory of the worker that has least, so that a plan fits them all.
class DividedBackend final : public Backend {
 public:
  explicit DividedBackend(std::vector<std::unique_ptr<Backend>> workers) : workers_(std::move(workers)) {}

  std::string name() const override { return workers_.front()->name(); }
  std::string device() const override {
    std::string names;
    for (const auto& worker : workers_) names += (names.empty() ? "" : ", ") + worker->device();
    return names;
  }
  BackendLimits limits() const override {
    BackendLimits least = workers_.front()->limits();
    for (const auto& worker : workers_)
      least.free_device_bytes = std::min(least.free_device_bytes, worker->limits().free_device_bytes);
    least.workers = std::ssize(workers_);
    return least;
  }
  Backend& worker(Index number) override { return *workers_[number % std::ssize(workers_)]; }

  std::unique_ptr<Residency> make_residency(const BufferShape& shape, ResidencyKind kind) override {
    return worker(0).make_residency(shape, kind);
  }
  std::unique_ptr<DeviceQueue> make_queue(Index memory_bytes) override {
    return worker(0).make_queue(memory_bytes);
  }

 private:
  std::vector<std::unique_ptr<Backend>> workers_;
};

}  // namespace beamsift
