#include "gpu/device/runtime.hpp"

#include <fmt/core.h>

#include <deque>
#include <future>
#include <limits>
#include <thread>
#include <vector>

#include "pipeline/core/errors.hpp"
#include "pipeline/graph/bounded_queue.hpp"

namespace beamsift::gpu {
namespace {

// CUDA makes a thread wait once about 30 copies are queued. So a thread of its own starts the transfers, and
// the callers go on.
class CudaMemoryRuntime final : public MemoryRuntime {
 public:
  CudaMemoryRuntime(int card, Index pages) : card_(card), transfers_(pages) {}
  ~CudaMemoryRuntime() override { waiting_.close(); }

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
    timed(page, [=, this] {
      return cudaMemcpy2DAsync(device, pitch_bytes, host, pitch_bytes, extent.row_bytes, extent.rows,
                               cudaMemcpyHostToDevice, stream_.get());
    });
  }

  void prefetch(Index page, std::byte* managed, Index bytes, Side to) override {
    timed(page, [=, this] {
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
    if (!transfer.started.valid()) return 0;
    transfer.started.get();
    select(card_);
    check(cudaEventSynchronize(transfer.end.get()), "waiting for samples");
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, transfer.start.get(), transfer.end.get()), "timing a transfer");
    return milliseconds * 1e-3;
  }

  void wait_for_all() noexcept override {
    if (latest_.valid()) latest_.wait();
    cudaStreamSynchronize(stream_.get());
  }

 private:
  // The events on either side of one page's latest transfer.
  struct Transfer {
    Event start = make_event();
    Event end = make_event();
    std::shared_future<void> started;
  };

  template <class Start>
  void timed(Index page, const Start& start) {
    Transfer& transfer = transfers_[page];
    std::packaged_task<void()> task([this, &transfer, start] {
      // So many keep the bus busy while this thread wakes, and are too few to make CUDA wait.
      constexpr std::size_t kInFlight = 16;
      select(card_);
      if (in_flight_.size() == kInFlight) {
        check(cudaEventSynchronize(in_flight_.front()), "waiting for samples");
        in_flight_.pop_front();
      }
      check(cudaEventRecord(transfer.start.get(), stream_.get()), "recording an event");
      check(start(), "moving samples");
      check(cudaEventRecord(transfer.end.get(), stream_.get()), "recording an event");
      in_flight_.push_back(transfer.end.get());
    });
    latest_ = transfer.started = task.get_future().share();
    waiting_.push(std::move(task));
  }

  int card_;
  Stream stream_ = make_stream(card_);  // before the events, because making it selects their card
  std::vector<Transfer> transfers_;
  std::shared_future<void> latest_;
  std::deque<cudaEvent_t> in_flight_;  // only the starter uses it
  BoundedQueue<std::packaged_task<void()>> waiting_{std::numeric_limits<std::size_t>::max()};
  std::jthread starter_{[this] {
    while (std::optional<std::packaged_task<void()>> task = waiting_.pop()) (*task)();
  }};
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
  check(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, static_cast<int>(Pace::urgent)),
        "creating a stream");
  return Stream(stream);
}

Event make_event() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventBlockingSync), "creating an event");
  return Event(event);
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
