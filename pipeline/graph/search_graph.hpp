#pragma once

#include <memory>
#include <vector>

#include "pipeline/graph/producer.hpp"

namespace beamsift {

// The stages of one search, each on its own thread:
//
//   producer -> buffer (uploads on its own stream) -> calibrate -> searching queues -> sift -> write
//
// The constructor allocates all the memory for samples, once. That memory is also the back-pressure: the
// producer waits for a free stripe of the buffer, and the calibrating stage for a free slot.
class SearchGraph {
 public:
  // `memory` is what `search` planned for this back end. The buffer goes on the worker `first_worker`. Throws
  // MemoryError or DeviceError.
  SearchGraph(std::shared_ptr<const Search> search, const MemoryPlan& memory, Backend& backend,
              ThreadPool& pool, Index first_worker = 0);

  // Zeroes the queues' memory. On the host, the system gives a page only when it is first written.
  void touch_memory();

  // Searches all that `supply` gives, and returns when the last candidate is written. The first error in any
  // stage stops them all, and is thrown from here. It may be called again, but not by two threads at once.
  Outcome run(const Supply& supply, const RunHooks& hooks);

 private:
  struct Run;
  void execute(Run& run, Producer& producer);
  void calibrate(Run& run);
  void sift(Run& run);

  std::shared_ptr<const Search> search_;
  MemoryPlan memory_;
  ThreadPool& pool_;
  MultibeamBuffer buffer_;
  std::unique_ptr<Residency> staging_;  // these two are null unless the producer needs them
  std::unique_ptr<DeviceQueue> producing_;
  std::unique_ptr<DeviceQueue> calibrating_;
  std::vector<std::unique_ptr<DeviceQueue>> queues_;
  std::vector<std::unique_ptr<DeviceQueue>> side_queues_;
  std::vector<std::unique_ptr<DeviceQueue>> paired_queues_;
};

}  // namespace beamsift
