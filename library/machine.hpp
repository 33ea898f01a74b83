#pragma once

#include <atomic>
#include <memory>

#include "config/config.hpp"
#include "library/memory_ledger.hpp"
#include "pipeline/core/thread_pool.hpp"
#include "pipeline/device/backend.hpp"

namespace beamsift {

// Makes the back end for the GPUs with those numbers. Throws DeviceError, with the cause, if there is no GPU
// or this build has no CUDA.
std::unique_ptr<Backend> make_gpu_backend(const std::vector<int>& cards = {0},
                                          ResidencyKind residency = ResidencyKind::explicit_copies);

// CUDA feeds all of a process's streams to a card through 8 connections, so a fit's brief kernel may wait
// behind another stream's long ones. This asks for the most connections, unless the user has said how many.
// They add half a second to the start, which only a long run earns back. Call it before the first Machine is
// made, and before other threads are started.
void connect_gpu_widely();

// Returns `requested`, or if that is 0 the number of cores that this process may use.
int thread_count(Index requested);

// The threads, the back end and the memory that searches run on. Several searches may share one at once. It
// logs which back end it took, and warns if it falls back to the CPU on a host that has a GPU.
struct Machine {
  // Throws DeviceError if the configuration insists on a GPU and there is none.
  explicit Machine(const config::Config& config);
  // Takes the back end that `make_backend` makes from the machine's thread pool, whatever the configuration
  // says.
  Machine(const config::Config& config,
          const std::function<std::unique_ptr<Backend>(ThreadPool&)>& make_backend);

  ThreadPool pool;
  const std::unique_ptr<Backend> backend;
  const BufferSettings buffer;
  MemoryLedger ledger{*backend, buffer};
  std::atomic<Index> next_worker = 0;  // searches take the GPUs in turn
};

}  // namespace beamsift
