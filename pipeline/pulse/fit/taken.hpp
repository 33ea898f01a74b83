#pragma once

#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "pipeline/pulse/pulse.hpp"
#include "pipeline/pulse/recurrence.hpp"

namespace beamsift {

// The signals that were taken out of one beam's history, for as long as another beam's burst may touch
// them. `now` is the number of spectra that have been searched.
struct TakenSignals {
  // Notes the impulses that cleaning removed from the latest chunk.
  void note_removed(const PulsePlan& plan, std::span<const Blip> impulses, double now);
  // If the signals took much of the track with them, returns the S/N that they would have given the track.
  std::optional<double> snr_on(const PulsePlan& plan, const PulseTrack& track) const;

  std::vector<Pulse> erased;  // after their fits
  std::deque<Blip> removed;   // by cleaning, in order of time
};

}  // namespace beamsift
