#pragma once

#include <memory>
#include <string>

#include "pipeline/buffer/residency.hpp"
#include "pipeline/core/settings.hpp"
#include "pipeline/device/device_queue.hpp"

namespace beamsift {

// What the memory planner needs to know of a back end.
struct BackendLimits {
  int queues = 1;           // blocks worth computing at once
  bool has_device = false;  // if not, kernels read the host's ring and work in host memory
  Index free_device_bytes = 0;
  Index workers = 1;  // that each have all that
};

class Backend {
 public:
  virtual ~Backend() = default;

  // "gpu" or "cpu".
  virtual std::string name() const = 0;
  // The card, or the instruction set and threads.
  virtual std::string device() const = 0;
  virtual BackendLimits limits() const = 0;
  // One of its GPUs, counted round and round. No kernel of one can read another's memory.
  virtual Backend& worker(Index /*number*/) { return *this; }

  virtual std::unique_ptr<Residency> make_residency(const BufferShape& shape, ResidencyKind kind) = 0;
  virtual std::unique_ptr<DeviceQueue> make_queue(Index memory_bytes) = 0;
};

}  // namespace beamsift
