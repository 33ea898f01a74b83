#include "gpu/device/runtime.hpp"

#include <fmt/core.h>

#include <vector>

#include "pipeline/core/errors.hpp"

namespace beamsift::gpu {
namespace {

using Event = std::unique_ptr<CUevent_st, decltype(&cudaEventDestroy)>;

// A thread that waits for this event sleeps, and does not spin.
Event make_event() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventBlockingSync), "creating an event");
  return {event, cudaEventDestroy};
}

class CudaMemoryRuntime final : public MemoryRuntime {
 public:
  CudaMemoryRuntime(int card, Index pages) : card_(card), transfers_(pages) {}

  Index free_device_bytes() override { return gpu::free_device_bytes(card_); }
  bool shares_managed_memory() override {
    int supported = 0;
    check(cudaDeviceGetAttribute(&supported, cudaDevAttrConcurrentManagedAccess, card_),
          "reading its properties");
    return supported != 0;
  }
  Allocation allocate(Memory kind, Index bytes) override { return gpu::allocate(card_, kind, bytes); }

  void copy_to_device(Index page, std::byte* device, const std::byte* host, Index pitch_bytes,
                      PageExtent extent) override {
    timed(page, [&] {
      return cudaMemcpy2DAsync(device, pitch_bytes, host, pitch_bytes, extent.row_bytes, extent.rows,
                               cudaMemcpyHostToDevice, stream_.get());
    });
  }

  void prefetch(Index page, std::byte* managed, Index bytes, Side to) override {
    timed(page, [&] {
#if CUDART_VERSION >= 13000
      const cudaMemLocation location{to == Side::host ? cudaMemLocationTypeHost : cudaMemLocationTypeDevice,
                                     card_};
      return cudaMemPrefetchAsync(managed, bytes, location, 0, stream_.get());
#else
      return cudaMemPrefetchAsync(managed, bytes, to == Side::host ? cudaCpuDeviceId : card_, stream_.get());
#endif
    });
  }

  double wait(Index page) override {
    const Transfer& transfer = transfers_[page];
    if (!transfer.started) return 0;
    select(card_);
    check(cudaEventSynchronize(transfer.end.get()), "waiting for samples");
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, transfer.start.get(), transfer.end.get()), "timing a transfer");
    return milliseconds * 1e-3;
  }

  void wait_for_all() noexcept override { cudaStreamSynchronize(stream_.get()); }

 private:
  // The events on either side of one page's latest transfer.
  struct Transfer {
    Event start = make_event();
    Event end = make_event();
    bool started = false;
  };

  template <class Start>
  void timed(Index page, const Start& start) {
    select(card_);
    Transfer& transfer = transfers_[page];
    check(cudaEventRecord(transfer.start.get(), stream_.get()), "recording an event");
    check(start(), "moving samples");
    check(cudaEventRecord(transfer.end.get(), stream_.get()), "recording an event");
    transfer.started = true;
  }

  int card_;
  Stream stream_ = make_stream(card_);  // before the events, because making it selects their card
  std::vector<Transfer> transfers_;
};

}  // namespace

void check(cudaError_t status, const char* doing) {
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();  // the card is still usable
    throw MemoryError(fmt::format("the GPU or the host ran out of memory while {}", doing));
  }
  if (status != cudaSuccess)
    throw DeviceError(fmt::format("GPU error while {}: {}", doing, cudaGetErrorString(status)));
}

void select(int card) { check(cudaSetDevice(card), "choosing the card"); }

Stream make_stream(int card) {
  select(card);
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, -1), "creating a stream");
  return Stream(stream);
}

Allocation allocate(int card, MemoryRuntime::Memory kind, Index bytes) {
  select(card);
  void* memory = nullptr;
  if (kind == MemoryRuntime::Memory::pinned) {
    check(cudaHostAlloc(&memory, bytes, cudaHostAllocMapped), "pinning host memory");
    return {static_cast<std::byte*>(memory), cudaFreeHost};
  }
  check(
      kind == MemoryRuntime::Memory::managed ? cudaMallocManaged(&memory, bytes) : cudaMalloc(&memory, bytes),
      "allocating memory");
  return {static_cast<std::byte*>(memory), cudaFree};
}

Index free_device_bytes(int card) {
  select(card);
  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total), "asking for the free memory");
  return static_cast<Index>(free);
}

std::unique_ptr<MemoryRuntime> make_memory_runtime(int card, Index pages) {
  return std::make_unique<CudaMemoryRuntime>(card, pages);
}

}  // namespace beamsift::gpu
