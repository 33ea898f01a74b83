#include "pipeline/pulse/fit/footprint.hpp"

namespace beamsift {
namespace {

// How much later `other` is than `track`, in the middle of its own band.
double later_by(const PulsePlan& plan, const PulseTrack& track, const PulseTrack& other) {
  const double share = plan.dispersion.mean_share(other.channels);
  return other.time_at(share) - track.time_at(share);
}

// How far the two tracks part across the second one's band.
double parting(const PulsePlan& plan, const PulseTrack& track, const PulseTrack& other) {
  return std::abs(other.delay - track.delay) * plan.dispersion.share_across(other.channels);
}

}  // namespace

// A burst may be too faint to fit outside its band and still be there. The half spectrum is for the rounding
// of each channel's delay.
PulseTrack footprint(const PulsePlan& plan, const Pulse& pulse) {
  const PulseTrack& track = pulse.track;
  const double ahead = pulse.ahead.spectra + (pulse.ahead.parted ? 0 : 0.5);
  const double behind = pulse.behind.spectra + (pulse.behind.parted ? 0 : 0.5);
  const bool narrow = pulse.evidence < 0 && pulse.rival == Rival::narrowband;
  return {
      track.time + (behind - ahead) / 2, track.delay, ahead + behind,
      track.channels.widened(narrow ? track.channels.size() / 2 : plan.header.channels).within(plan.band())};
}

Erasure erasure_of(const PulsePlan& plan, const Pulse& pulse) {
  const PulseTrack area = footprint(plan, pulse);
  return {area.time - area.width / 2,
          area.time + area.width / 2,
          area.delay,
          std::abs(area.delay - plan.dispersion.coherent_delay()),
          static_cast<int>(pulse.beam),
          std::max(0, std::ilogb(pulse.track.width / 4)),
          static_cast<int>(area.channels.begin),
          static_cast<int>(area.channels.end)};
}

double share_inside(const PulsePlan& plan, const PulseTrack& area, const PulseTrack& track) {
  return coupling(plan.dispersion, area, track) *
         std::sqrt(static_cast<double>(area.channels.size()) * area.width /
                   (static_cast<double>(track.channels.size()) * track.width));
}

// The shares and margins here are judgements, not measurements.
bool is_remnant(const PulsePlan& plan, const Pulse& strong, const Pulse& weak) {
  if (at_dm_limit(plan, strong.track) && at_dm_limit(plan, weak.track))
    return std::abs(weak.track.time - strong.track.time) < plan.max_delay / 2;
  const double later = later_by(plan, strong.track, weak.track);
  const double width = std::max(strong.track.width, weak.track.width);
  // A chirp leaves the dispersion curve on either side of the band that was fitted, in pieces of like length.
  if (strong.evidence < 0 && strong.rival == Rival::chirp) {
    constexpr double kChirpStrays = 0.25;  // of its sweep
    const double sweep = strong.track.delay * plan.dispersion.share_across(strong.track.channels);
    if (weak.track.channels.size() < 2 * strong.track.channels.size() &&
        2 * weak.track.channels.size() < plan.header.channels &&
        weak.track.channels.overlaps(strong.track.channels.widened(strong.track.channels.size() / 2)) &&
        std::abs(later) + parting(plan, strong.track, weak.track) < width + kChirpStrays * sweep)
      return true;
  }
  // A pulse of its own lies beyond a valley and runs beside the first, or is nearly as bright.
  constexpr double kNearlyAsBright = 0.7;
  const bool too_wide = std::min(weak.track.width, strong.track.width) > 0.75 * plan.max_width;
  const PulseReach& reach = later > 0 ? strong.behind : strong.ahead;
  const bool beyond_valley =
      reach.parted && std::abs(later) > reach.spectra && parting(plan, strong.track, weak.track) < 2 * width;
  if (!too_wide && (beyond_valley || weak.snr > kNearlyAsBright * strong.snr)) return false;
  // The rest are remnants if they touch the footprint. The boxcar of a far fainter one may lie further out.
  constexpr double kFarFainter = 0.1;
  PulseTrack rim = footprint(plan, strong);
  rim.width += (too_wide || weak.snr < kFarFainter * strong.snr ? 3 : 1.5) * weak.track.width;
  return share_inside(plan, rim, weak.track) > 0.5;
}

// The components of repeaters' bursts are mostly a few widths apart, and their drift changes each one's best
// DM by a few widths across its band. Both limits are judgements, not measurements.
bool are_components(const PulsePlan& plan, const Pulse& first, const Pulse& second) {
  constexpr double kMostWidthsApart = 10;
  constexpr double kMostParting = 4;
  const double width = std::max(first.track.width, second.track.width);
  return std::abs(later_by(plan, first.track, second.track)) < kMostWidthsApart * width &&
         parting(plan, first.track, second.track) < kMostParting * width;
}

}  // namespace beamsift
