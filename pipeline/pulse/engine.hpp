#pragma once

// Runs the first pass of the pulse search on one device queue, and gives the fits access to the history
// there.

#include <span>
#include <vector>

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
  // and the queue must outlive the engine.
  PulseEngine(const PulsePlan& plan, Index beams, Rings rings, std::unique_ptr<PulseKernels> kernels);

  const PulsePlan& plan() const { return plan_; }
  Index beams() const { return work_.history.beams; }
  // How many spectra the first pass has covered, in whole chunks. It goes on past the end of the data.
  Index searched() const { return chunk_index_ * plan_.chunk; }
  // How many spectra the fits can see, in whole chunks.
  Index stored() const { return revealed_.end; }
  // stored(), less the padding of a last chunk that is short.
  Index received() const { return std::min(received_, stored()); }
  // Whether the last of the data has passed through every partial sum, so that search() can find no more.
  bool drained() const { return first_busy_level() == plan_.level_count(); }

  // Takes the next chunk. The engine's beam 0 is the chunk's `first_beam`. The samples must stay in place
  // until the next search() has returned, which adds them to the history.
  void append(const CleanChunk& chunk, Index first_beam);
  // Lets the fits see the chunk that was last searched. Until then they see the history as it was before that
  // chunk.
  void reveal() { revealed_ = work_.history; }
  // Runs the first pass over the next chunk, or over zeros if none was appended. Returns the cells that hold
  // a peak (first_pass/partial_sums.hpp), in order of their index, which is beam * plan().sums.cells + cell.
  std::vector<Survivor> search();

  // Returns the requests' series one after another, each padded to a multiple of kSeriesSection samples.
  // Throws std::logic_error if one series is longer than the workspace.
  std::vector<SeriesSample> sum_series(std::span<const SeriesRequest> requests);
  // Takes the tracks out of the history. The first pass's partial sums keep them.
  void erase(std::span<const Erasure> erasures);

 private:
  // The finest level whose partial sums may still hold data. Finer levels are skipped.
  int first_busy_level() const;
  std::vector<Survivor> search_group(Range group, int first_level);

  const PulsePlan& plan_;
  std::unique_ptr<PulseKernels> kernels_;
  DeviceQueue& queue_ = kernels_->queue;
  PulseWorkspace work_;
  History revealed_ = work_.history;
  Index received_ = 0;
  Index chunk_index_ = 0;
  ChunkSamples cleaned_{};
};

}  // namespace beamsift
