#pragma once

// Runs the first pass of the pulse search on one device queue, and gives the fits access to the history
// there.

#include <span>
#include <utility>
#include <vector>

#include "pipeline/core/crew.hpp"
#include "pipeline/pulse/cleaning/cleaner.hpp"
#include "pipeline/pulse/workspace.hpp"

namespace beamsift {

// Follows a fixed set of beams through an observation, and numbers them from 0. For each chunk, call
// append(), search() and reveal(), and then fit with sum_series() and erase(). After the last chunk, call
// search() until drained(). One thread at a time may use an engine. Its calls may throw what DeviceQueue's
// do.
class PulseEngine {
 public:
  // The memory of the kernels' queue must have room for a PulseWorkspace of the same arguments. The plan
  // and the queue must outlive the engine, and so must the crew.
  PulseEngine(const PulsePlan& plan, Index beams, std::unique_ptr<PulseKernels> kernels, Crew::Member member);

  const PulsePlan& plan() const { return plan_; }
  Index beams() const { return revealed_.beams; }
  // How many spectra the first pass has covered, in whole chunks. It goes on past the end of the data.
  Index searched() const { return first_pass_.searched(); }
  // How many spectra the fits can see, in whole chunks.
  Index stored() const { return revealed_.end; }
  // stored(), less the padding of a last chunk that is short.
  Index received() const { return std::min(received_, stored()); }
  // Whether the last of the data has passed through every partial sum, so that search() can find no more.
  bool drained() const { return first_pass_.drained(); }

  // Makes the samples of impulses absent in one beam of the chunk that is to be appended next. `impulses` are
  // as in CleanChunk, and may be those of other beams.
  void mask(const CleanChunk& chunk, Index beam, std::span<const std::vector<Blip>> impulses);
  // Takes the next chunk. The engine's beam 0 is the chunk's `first_beam`. The samples must stay in place
  // until the next search() has returned, which adds them to the history.
  void append(const CleanChunk& chunk, Index first_beam);
  // Lets the fits see the chunk that was last searched. Until then they see the history as it was before that
  // chunk.
  void reveal();
  // Whether look_back() may be used. A compact history changes as it takes a chunk.
  bool can_look_back() const { return compact_.level_count == 0; }
  // Calls `work` with the fits' view as it was before the last reveal(). Nothing may have been searched or
  // erased since then.
  template <class Work>
  void look_back(const Work& work) {
    const Index end = std::exchange(revealed_.end, earlier_end_);
    work();
    revealed_.end = end;
  }
  // Runs the first pass over the next chunk, or over zeros if none was appended. Returns the cells that hold
  // a peak (first_pass/partial_sums.hpp), in order of their index, which is beam * plan().sums.cells + cell.
  std::vector<Survivor> search() { return first_pass_.search(); }

  // Returns the answers to the requests, one after another.
  std::vector<SeriesSample> sum_series(std::span<const SeriesRequest> requests);
  // Takes the tracks out of the history. The first pass's partial sums keep them.
  void erase(std::span<const Erasure> erasures);
  // A loop on the host whose steps are independent, so that idle threads may take some.
  void for_each(Index count, const Crew::Body& body) { member_.for_each(count, body); }

 private:
  const PulsePlan& plan_;
  Crew::Member member_;
  std::unique_ptr<PulseKernels> kernels_;
  DeviceQueue& queue_ = kernels_->queue;
  PulseWorkspace work_;
  FirstPass first_pass_;
  History revealed_ = first_pass_.history();
  CompactHistory compact_ = work_.compact;
  Index earlier_end_ = 0;
  Index received_ = 0;
};

}  // namespace beamsift
