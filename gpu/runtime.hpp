#pragma once

#include <cuda_runtime_api.h>

#include <memory>

#include "gpu/memory_runtime.hpp"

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

// A stream that never waits for the default one, and has a higher priority.
Stream make_stream();

// Where kernels are launched, and what their shapes are chosen from.
struct Queue {
  int multiprocessors;
  Stream stream = make_stream();
};

// Pinned memory is mapped, so kernels can also read and write it in place.
Allocation allocate(MemoryRuntime::Memory kind, Index bytes);

Index free_device_bytes();

std::unique_ptr<MemoryRuntime> make_memory_runtime(Index pages);

}  // namespace beamsift::gpu
