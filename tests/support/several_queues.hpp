#pragma once

#include "cpu/device/backend.hpp"
#include "tests/support/backend.hpp"

namespace beamsift::test {

// The processor, planned for as a card is: with a calibrating thread and several queues.
class SeveralQueues final : public Backend {
 public:
  std::string name() const override { return inner_->name(); }
  std::string device() const override { return inner_->device(); }
  BackendLimits limits() const override {
    return {.queues = 4, .has_device = true, .free_device_bytes = 4096 * kMebibyte};
  }
  std::unique_ptr<DeviceQueue> make_queue(Index bytes) override { return inner_->make_queue(bytes); }
  std::unique_ptr<Residency> make_residency(const BufferShape& shape, ResidencyKind kind) override {
    return inner_->make_residency(shape, kind);
  }

 private:
  std::unique_ptr<Backend> inner_ = cpu::make_backend(pool());
};

}  // namespace beamsift::test
