#include "pipeline/pulse/fit/taken.hpp"

#include "pipeline/pulse/fit/footprint.hpp"
#include "pipeline/pulse/fit/waiting.hpp"

namespace beamsift {

void TakenSignals::note_removed(const PulsePlan& plan, std::span<const Blip> impulses, double now) {
  const double oldest = now - 2 * plan.max_fit_delay - kWarmUpWidths * plan.max_width - 2 * plan.chunk;
  while (!removed.empty() && removed.front().time < oldest) removed.pop_front();
  const auto first = removed.insert(removed.end(), impulses.begin(), impulses.end());
  std::ranges::stable_sort(first, removed.end(), {}, &Blip::time);
}

std::optional<double> TakenSignals::snr_on(const PulsePlan& plan, const PulseTrack& track) const {
  double share = 0;
  double snr = 0;
  for (const Pulse& old : erased) {
    // The whole band is erased with a pulse, which says nothing of what lay outside the pulse's own.
    PulseTrack area = footprint(plan, old);
    area.channels = old.track.channels;
    share += share_inside(plan, area, track);
    snr += old.snr * coupling(plan.dispersion, old.track, track);
  }
  // An impulse lies within one chunk.
  const double start = track.time_at(plan.dispersion.share(track.channels.end - 1)) - track.width / 2;
  const double end = track.time_at(plan.dispersion.share(track.channels.begin)) + track.width / 2;
  for (auto impulse =
           std::ranges::lower_bound(removed, std::floor(start / plan.chunk) * plan.chunk, {}, &Blip::time);
       impulse != removed.end() && impulse->time < end; ++impulse) {
    if (impulse->time + impulse->width < start) continue;
    const PulseTrack box{impulse->time + impulse->width / 2, 0, impulse->width, impulse->channels};
    snr += impulse->snr * coupling(plan.dispersion, box, track);
    // Its wings were removed too, and reach about a width further.
    share += share_inside(plan, {box.time, 0, 2 * box.width, box.channels}, track);
  }
  return share > 0.4 ? std::optional(snr) : std::nullopt;
}

}  // namespace beamsift
