#pragma once

// The CUDA calls that the GPU's residencies make, behind an interface, so that tests can record them on a
// machine without a card. runtime.cpp has the real implementation.

#include <cstddef>
#include <functional>
#include <memory>

#include "pipeline/buffer/residency.hpp"

namespace beamsift::gpu {

// Owns memory of any kind, and frees it with the matching call.
using Allocation = std::unique_ptr<std::byte, std::function<void(std::byte*)>>;

// Allocates memory for one card, and transfers the pages of one multibeam buffer. Transfers run in the order
// of the calls, on a stream of their own, and the calls do not wait for them. `page` names the transfer for
// wait(). Calls throw MemoryError if memory runs out, and DeviceError for any other failure.
class MemoryRuntime {
 public:
  // Pinned memory is host memory that the card can copy from by itself. Managed memory has one address on
  // both sides, and migrates between them.
  enum class Memory { pinned, device, managed };
  enum class Side { host, device };

  virtual ~MemoryRuntime() = default;

  virtual Index free_device_bytes() = 0;
  // Whether managed memory can be prefetched, and used by the host while kernels run.
  virtual bool shares_managed_memory() = 0;
  virtual Allocation allocate(Memory kind, Index bytes) = 0;

  // Copies the samples in `extent` from pinned memory. Spectra are `pitch_bytes` apart on both sides.
  virtual void copy_to_device(Index page, std::byte* device, const std::byte* host, Index pitch_bytes,
                              PageExtent extent) = 0;
  // Migrates managed memory to one side.
  virtual void prefetch(Index page, std::byte* managed, Index bytes, Side to) = 0;
  // Waits for the page's latest transfer, and returns the seconds that it took, or 0 if there has been none.
  virtual double wait(Index page) = 0;
  // Waits for every transfer and ignores errors, so that a destructor can call it before it frees the memory.
  virtual void wait_for_all() noexcept = 0;
};

}  // namespace beamsift::gpu
