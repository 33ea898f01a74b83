#pragma once

// The interface to the hardware that a search runs on. gpu/device/ and cpu/device/ implement it.

#include <memory>
#include <string>

#include "pipeline/buffer/residency.hpp"
#include "pipeline/core/settings.hpp"
#include "pipeline/device/device_queue.hpp"

namespace beamsift {

// What the memory planner needs to know of a back end.
struct BackendLimits {
  int queues = 1;               // how many device queues of one worker are worth searching on at once
  bool has_device = false;      // if false, kernels read the host's ring and work in host memory
  Index free_device_bytes = 0;  // of one worker
  Index workers = 1;            // see Backend::worker()
};

// A factory for the memory and the device queues of a search.
class Backend {
 public:
  virtual ~Backend() = default;

  // "gpu" or "cpu".
  virtual std::string name() const = 0;
  // Describes the hardware for the logs: the GPU's name, or the CPU's instruction set and threads.
  virtual std::string device() const = 0;
  // Asks the device afresh, so the free memory can differ from call to call.
  virtual BackendLimits limits() const = 0;
  // A worker is one GPU of the process. Returns worker `number` modulo their count. Kernels of one worker
  // cannot read the memory of another; DeviceQueue::fetch() copies between them.
  virtual Backend& worker(Index /*number*/) { return *this; }

  // Allocates the memory of a multibeam buffer. If memory runs out, this and make_queue() throw MemoryError
  // on a GPU and std::bad_alloc on the CPU.
  virtual std::unique_ptr<Residency> make_residency(const BufferShape& shape, ResidencyKind kind) = 0;
  // Makes a queue that owns `memory_bytes` of the back end's memory, which is not initialised.
  virtual std::unique_ptr<DeviceQueue> make_queue(Index memory_bytes) = 0;
};

}  // namespace beamsift
