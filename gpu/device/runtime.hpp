#pragma once

#include <cuda_runtime_api.h>

#include <memory>

#include "gpu/device/memory_runtime.hpp"

namespace beamsift::gpu {

// Throws MemoryError or DeviceError, naming `doing`.
void check(cudaError_t status, const char* doing);

struct DestroyStream {
  void operator()(cudaStream_t stream) const {
    cudaStreamSynchronize(stream);
    cudaStreamDestroy(stream);
  }
};
using Stream = std::unique_ptr<CUstream_st, DestroyStream>;

// Makes it the calling thread's card. Threads serve several in turn, so each entry to CUDA starts with this.
void select(int card);

// A stream that never waits for the default one, and has a higher priority.
Stream make_stream(int card);

// Where kernels are launched, and what their shapes are chosen from.
struct LaunchTarget {
  int card;
  int multiprocessors;
  Stream stream = make_stream(card);
};

// Pinned memory is mapped, so kernels can also read and write it in place.
Allocation allocate(int card, MemoryRuntime::Memory kind, Index bytes);

Index free_device_bytes(int card);

std::unique_ptr<MemoryRuntime> make_memory_runtime(int card, Index pages);

}  // namespace beamsift::gpu
