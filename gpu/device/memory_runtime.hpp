#pragma once

#include <cstddef>
#include <functional>
#include <memory>

#include "pipeline/buffer/residency.hpp"

namespace beamsift::gpu {

using Allocation = std::unique_ptr<std::byte, std::function<void(std::byte*)>>;

// The CUDA calls that the residencies make, so that a test can record them where there is no card.
// Transfers run in call order on one prefetch stream, and each page has one timed event.
class MemoryRuntime {
 public:
  enum class Memory { pinned, device, managed };
  enum class Side { host, device };

  virtual ~MemoryRuntime() = default;

  virtual Index free_device_bytes() = 0;
  // Whether managed memory can be prefetched, and used by the host while kernels run.
  virtual bool shares_managed_memory() = 0;
  virtual Allocation allocate(Memory kind, Index bytes) = 0;

  virtual void copy_to_device(Index page, std::byte* device, const std::byte* host, Index pitch_bytes,
                              PageExtent extent) = 0;
  virtual void prefetch(Index page, std::byte* managed, Index bytes, Side to) = 0;
  // Waits for the page's last transfer, if any, and returns the seconds that it took.
  virtual double wait(Index page) = 0;
  virtual void wait_for_all() noexcept = 0;
};

}  // namespace beamsift::gpu
