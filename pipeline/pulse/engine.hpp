#pragma once

#include <span>
#include <vector>

#include "pipeline/backend/lane.hpp"
#include "pipeline/pulse/workspace.hpp"

namespace beamsift {

// One beam's part of a span. Regions count spectra from the span's start.
struct SpanInput {
  std::span<const std::byte* const> spectra;  // fewer than a span at the end of the data
  std::vector<Region> missing;
};

// What cleaning left of it.
struct SpanUse {
  Index valid = 0;            // samples
  Index flagged = 0;          // samples in bad channels and impulses
  Index zero_dm = 0;          // valid samples that had the common mode subtracted
  std::vector<Region> holes;  // stretches with no data, other than masks and `missing`
};

// Puts a lane's operations together into the steps of the pulse search. It follows a fixed set of beams
// through an observation, a span at a time, and numbers them from 0.
class PulseEngine {
 public:
  // The lane's memory must hold a PulseWorkspace for the same plan and beams.
  PulseEngine(const PulsePlan& plan, Index beams, Lane& lane);

  const PulsePlan& plan() const { return plan_; }
  Index beams() const { return work_.rings.beams; }
  // The spectra that the history has taken in, and that the first pass has.
  Index stored() const { return work_.cleaning.history.end; }
  Index searched() const { return work_.rings.span_index * plan_.span; }
  // The stored ones, less those that only fill up the last span.
  Index received() const { return received_; }
  // Whether the first pass has seen the last of the stored spectra leave its sums.
  bool drained() const { return first_busy_rung() == plan_.rungs(); }

  // Adds the next span to the history. Its spectra are not read after that.
  std::vector<SpanUse> clean(std::span<const SpanInput> inputs);
  // The first pass over the next span, which holds nothing if it is past the history's end. Returns the
  // cells that have a key, in order of beam.
  std::vector<Survivor> search();

  // Each request's samples start at a whole chunk, after those of the request before.
  std::vector<SeriesSample> sum_series(std::span<const SeriesRequest> requests);
  void erase(std::span<const Erasure> erasures);

 private:
  int first_busy_rung() const;
  void unpack(std::span<const SpanInput> inputs);

  const PulsePlan& plan_;
  Lane& lane_;
  PulseWorkspace work_;
  Index received_ = 0;
};

}  // namespace beamsift
