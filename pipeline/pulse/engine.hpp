#pragma once

#include <span>
#include <vector>

#include "pipeline/pulse/cleaning/cleaner.hpp"
#include "pipeline/pulse/workspace.hpp"

namespace beamsift {

// Puts a queue's operations together into the steps of the pulse search. It follows a fixed set of beams
// through an observation, a chunk at a time, and numbers them from 0.
class PulseEngine {
 public:
  // The queue's memory must hold a PulseWorkspace for the same plan and beams.
  PulseEngine(const PulsePlan& plan, Index beams, std::unique_ptr<PulseKernels> kernels);

  const PulsePlan& plan() const { return plan_; }
  Index beams() const { return work_.history.beams; }
  // The spectra that the first pass has taken in, and those that fits can see.
  Index searched() const { return chunk_index_ * plan_.chunk; }
  Index stored() const { return revealed_.end; }
  // The stored ones, less those that only fill up the last chunk.
  Index received() const { return std::min(received_, stored()); }
  // Whether the first pass has seen the last of the stored spectra leave its sums.
  bool drained() const { return first_busy_level() == plan_.level_count(); }

  // Takes the next chunk, from its beams that start at `first_beam`. The next search() reads it, and adds it
  // to the history.
  void append(const CleanChunk& chunk, Index first_beam);
  // Until this is called, fits see the history as it was before the last append().
  void reveal() { revealed_ = work_.history; }
  // The first pass over the next chunk, which holds nothing if it is past the history's end. Returns the
  // cells that have a key, in order of beam.
  std::vector<Survivor> search();

  // Each request's samples start at a whole section, after those of the request before.
  std::vector<SeriesSample> sum_series(std::span<const SeriesRequest> requests);
  void erase(std::span<const Erasure> erasures);

 private:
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
