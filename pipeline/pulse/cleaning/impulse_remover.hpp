#pragma once

// The second half of cleaning: it removes the impulses among the suspects of a chunk that PulseCleaner has
// scaled. Nothing that PulseCleaner carries to the next chunk depends on it, so the two may run side by side.

#include "pipeline/core/crew.hpp"
#include "pipeline/pulse/cleaning/cleaner.hpp"

namespace beamsift {

// It counts how often impulses recur, so it must get the chunks in order, from one thread at a time.
class ImpulseRemover {
 public:
  // The plan, the crew and the kernels' queue must outlive the remover. The queue need not be the cleaner's,
  // but must be able to read and write the cleaner's memory.
  ImpulseRemover(const PulsePlan& plan, const PulseCleaner::Workspace& work,
                 std::unique_ptr<PulseKernels> kernels, Crew::Member member);

  // Waits for the suspects of a group of beams. Call it for each of a chunk's alarmed groups, and then
  // remove().
  void collect(const AlarmedGroup& group);
  // Masks those that are surely interference, lists them in the chunk, and adds them to `findings`. The work
  // is finished when this returns.
  void remove(CleanChunk& chunk, Findings& findings);

 private:
  const PulsePlan& plan_;
  std::unique_ptr<PulseKernels> kernels_;
  DeviceQueue& queue_ = kernels_->queue;
  SampleBox* boxes_;
  Crew::Member member_;
  std::vector<Recurrence> recent_;                     // [beam]
  std::vector<std::vector<ImpulseSuspect>> suspects_;  // [beam]: in this chunk
};

}  // namespace beamsift
