#pragma once

// The exact fit of a pulse, on the samples in the engine's history. Both steps take many seeds at once, so
// that each launch has enough work.

#include <span>
#include <vector>

#include "pipeline/pulse/fit/trials.hpp"
#include "pipeline/pulse/recurrence.hpp"

namespace beamsift {

// Copies the member `pulse` out of each item.
template <class Item>
std::vector<Pulse> pulses_of(const std::vector<Item>& items) {
  std::vector<Pulse> pulses(items.size());
  std::ranges::transform(items, pulses.begin(), &Item::pulse);
  return pulses;
}

// A cheap test of whether seeds are worth a fit. It moves each seed to its best S/N on a small grid, against
// white noise. A seed that came from a pulse that has since been erased loses its S/N.
void screen_seeds(PulseEngine& engine, std::vector<PulseFit>& seeds);

// Returns a fit for each seed, in the same order. Climbs from each seed to the best DM, width, time and
// sub-band, against the noise that is measured around it. A fit that cannot reach the threshold is left
// early, and is rough. So is one that is `outshone`. Any other fit that passes is also weighed against
// interference, of which `recent` has each beam's, and gets its reach and its neighbours.
std::vector<PulseFit> fit_pulses(PulseEngine& engine, std::span<const Pulse> seeds,
                                 std::span<const Recurrence> recent);

}  // namespace beamsift
