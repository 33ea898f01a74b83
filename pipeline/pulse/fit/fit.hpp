#pragma once

#include <span>
#include <vector>

#include "pipeline/pulse/engine.hpp"
#include "pipeline/pulse/pulse.hpp"

namespace beamsift {

// Copies the member `pulse` out of each item.
template <class Item>
std::vector<Pulse> pulses_of(const std::vector<Item>& items) {
  std::vector<Pulse> pulses(items.size());
  std::ranges::transform(items, pulses.begin(), &Item::pulse);
  return pulses;
}

// Each seed's S/N on what the history now holds, against white noise: a cheap test of whether to fit it.
std::vector<Pulse> screen_seeds(PulseEngine& engine, std::span<const Pulse> seeds);

// Climbs from each seed to the best DM, width, time and sub-band, against the noise measured around it.
// Fits that cannot reach the threshold are left early, and rough.
std::vector<Pulse> fit_pulses(PulseEngine& engine, std::span<const Pulse> seeds);

}  // namespace beamsift
