#pragma once

// Thin wrappers of the CUDA runtime, which own what they make and turn its errors into exceptions.

#include <cuda_runtime_api.h>

#include <memory>

#include "gpu/device/memory_runtime.hpp"

namespace beamsift::gpu {

// Does nothing if `status` is success. Throws MemoryError if memory ran out, after which the card is still
// usable, and otherwise DeviceError. `doing` completes the message, as in "while starting a kernel".
void check(cudaError_t status, const char* doing);

struct DestroyStream {
  void operator()(cudaStream_t stream) const {
    cudaStreamSynchronize(stream);
    cudaStreamDestroy(stream);
  }
};
// Owns a CUDA stream, and waits for its work before destroying it.
using Stream = std::unique_ptr<CUstream_st, DestroyStream>;

struct DestroyEvent {
  void operator()(cudaEvent_t event) const { cudaEventDestroy(event); }
};
using Event = std::unique_ptr<CUevent_st, DestroyEvent>;
// Makes an event on the current card. A thread that waits for it sleeps, and does not spin.
Event make_event();

// Makes `card` the calling thread's current card. A thread may serve several cards in turn, so code that
// enters CUDA calls this first.
void select(int card);

// A kernel's priority, as CUDA counts it. The few bulk kernels, which fill the card for long, give way to the
// urgent ones, for which a host thread is waiting. Those give way to the brief ones, which a thread waits for
// dozens of times in a row.
enum class Pace { bulk = 0, urgent = -1, brief = -2 };

// Makes a stream that never waits for CUDA's default stream, and whose own priority is Pace::urgent.
Stream make_stream(int card);

// A stream to launch kernels on, its card, and the card's size, from which the shapes of launches are chosen.
struct LaunchTarget {
  int card;
  int multiprocessors;
  Stream stream = make_stream(card);
};

// Allocates memory that is not initialised. Pinned memory is mapped, so kernels can read and write it in
// place.
Allocation allocate(int card, MemoryRuntime::Memory kind, Index bytes);

Index free_device_bytes(int card);

// The real MemoryRuntime of a card, for a buffer of that many pages.
std::unique_ptr<MemoryRuntime> make_memory_runtime(int card, Index pages);

}  // namespace beamsift::gpu
