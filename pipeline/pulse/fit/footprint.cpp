#include "pipeline/pulse/fit/footprint.hpp"

#include "pipeline/pulse/fit/evidence.hpp"

namespace beamsift {
namespace {

// A fit under this share of a pulse's S/N is far fainter. The value is a judgement.
constexpr double kFarFainter = 0.1;

// A fit with under this share of its samples has its light in a few of its channels. The value is a
// judgement.
constexpr double kMostLeft = 0.3;

// How much later `other` is than `track`, in the middle of its own band.
double later_by(const PulsePlan& plan, const PulseTrack& track, const PulseTrack& other) {
  const double share = plan.dispersion.mean_share(other.channels);
  return other.time_at(share) - track.time_at(share);
}

// How far the two tracks part across the second one's band.
double parting(const PulsePlan& plan, const PulseTrack& track, const PulseTrack& other) {
  return std::abs(other.delay - track.delay) * plan.dispersion.share_across(other.channels);
}

// A fit's band takes in channels that were erased. So for one that has few samples left, this is its track in
// just the pieces of the band that are lit.
PulseTrack lit_part(const PulsePlan& plan, const Pulse& pulse) {
  constexpr float kLitShare = 0.25F;  // of the brightest piece's S/N, which is a sixteenth of its power
  if (pulse.valid_fraction > kMostLeft) return pulse.track;
  const auto is_lit = [least = kLitShare * std::ranges::max(pulse.spectrum)](float snr) {
    return snr >= least;
  };
  const Index first = std::ranges::find_if(pulse.spectrum, is_lit) - pulse.spectrum.begin();
  const Index end =
      pulse.spectrum.rend() - std::find_if(pulse.spectrum.rbegin(), pulse.spectrum.rend(), is_lit);
  PulseTrack part = pulse.track;
  part.channels = part.channels.within(
      {plan.header.channels * first / kProfilePieces, plan.header.channels * end / kProfilePieces});
  return part.channels.empty() ? pulse.track : part;
}

// Whether `weak` is in other channels of the same burst, as another scintle is. A fit in a narrow band has
// too rough a DM for its erasure to find those, so the tracks need only agree within their errors. What is
// left of a scintle may pass for interference, and its DM then says nothing.
bool is_same_burst(const PulsePlan& plan, const Pulse& strong, const Pulse& weak) {
  constexpr double kErrors = 4;
  // Rounded delays leave an error of about this share of the width across a fit's band, however bright it is.
  constexpr double kLeastError = 0.04;
  // A DM so rough that it allows more widths than this would take in other bursts. It is a judgement.
  constexpr double kMostWidths = 30;
  const Dispersion& dispersion = plan.dispersion;
  const auto error_of = [&](const Pulse& pulse) {
    return std::max(pulse.arrival.delay_error,
                    kLeastError * pulse.track.width / dispersion.share_across(pulse.track.channels));
  };
  const double share = dispersion.mean_share(weak.track.channels);
  const double lever = std::abs(share - dispersion.mean_share(strong.track.channels));
  const double later =
      weak.arrival.time - strong.arrival.time + (weak.arrival.delay - strong.arrival.delay) * share;
  return !strong.remnant && !is_interference(plan, strong) &&
         (!weak.track.channels.overlaps(strong.track.channels) || weak.valid_fraction < kMostLeft) &&
         std::abs(later) < weak.track.width / 2 + std::min(kErrors * error_of(strong) * lever,
                                                           kMostWidths * strong.track.width) &&
         (is_interference(plan, weak) || std::abs(weak.arrival.delay - strong.arrival.delay) <
                                             kErrors * std::hypot(error_of(strong), error_of(weak)));
}

}  // namespace

// A burst may be too faint to fit outside its band and still be there. A remnant's DM says nothing of other
// channels. The half spectrum is for the rounding of each channel's delay.
PulseTrack footprint(const PulsePlan& plan, const Pulse& pulse) {
  const PulseTrack& track = pulse.track;
  const double ahead = pulse.ahead.spectra + (pulse.ahead.parted ? 0 : 0.5);
  const double behind = pulse.behind.spectra + (pulse.behind.parted ? 0 : 0.5);
  const bool narrow = pulse.remnant || lost_to_narrowband(pulse);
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
  if (at_dm_limit(plan, strong) && at_dm_limit(plan, weak))
    return std::abs(weak.track.time - strong.track.time) < plan.max_delay / 2;
  if (weak.snr < strong.snr && is_same_burst(plan, strong, weak)) return true;
  const double later = later_by(plan, strong.track, weak.track);
  const double width = std::max(strong.track.width, weak.track.width);
  // A chirp leaves the dispersion curve on either side of the band that was fitted, in pieces of like length.
  if (strong.evidence < 0 && strong.rival == Rival::chirp) {
    constexpr double kChirpStrays = 0.5;  // of its sweep
    const double sweep = strong.track.delay * plan.dispersion.share_across(strong.track.channels);
    const PulseTrack piece = lit_part(plan, weak);
    if (piece.channels.size() < 2 * strong.track.channels.size() &&
        2 * piece.channels.size() < plan.header.channels &&
        piece.channels.overlaps(strong.track.channels.widened(strong.track.channels.size() / 2)) &&
        std::abs(later_by(plan, strong.track, piece)) + parting(plan, strong.track, piece) <
            width + kChirpStrays * sweep)
      return true;
  }
  // A pulse of its own lies beyond a valley and runs beside the first, or is nearly as bright.
  constexpr double kNearlyAsBright = 0.7;
  const bool too_wide = std::min(weak.track.width, strong.track.width) > 0.75 * plan.max_width;
  const PulseReach& reach = later > 0 ? strong.behind : strong.ahead;
  const bool beyond_valley =
      reach.parted && std::abs(later) > reach.spectra && parting(plan, strong.track, weak.track) < 2 * width;
  if (!too_wide && (beyond_valley || weak.snr > kNearlyAsBright * strong.snr)) return false;
  // The rest are remnants if they touch the footprint. The boxcar of a far fainter one may lie further out. A
  // burst may merely cross a wider pulse, whose wings could not have made it. It has no light from the
  // footprint itself, which is erased, so only its other samples count.

  constexpr double kAllErased = 0.9;
  PulseTrack rim = footprint(plan, strong);
  const bool may_cross =
      !strong.remnant && weak.track.width < strong.track.width && !is_interference(plan, weak);
  const double erased = may_cross ? std::min(share_inside(plan, rim, weak.track), kAllErased) : 0;
  rim.width += (too_wide || weak.snr < kFarFainter * strong.snr ? 3 : 1.5) * weak.track.width;
  return share_inside(plan, rim, weak.track) - erased > (1 - erased) / 2;
}

bool is_between_remnants(const PulsePlan& plan, std::span<const Pulse> erased, const Pulse& weak) {
  // Footprints overlap, so their shares may add up to more than was erased. The fit's own count of its
  // samples must agree.
  if (weak.valid_fraction > kMostLeft) return false;
  double share = 0;
  bool outshone = false;
  for (const Pulse& old : erased) {
    const bool sky = !is_interference(plan, old);
    if (!sky && !old.remnant) continue;
    const double inside = share_inside(plan, footprint(plan, old), weak.track);
    share += inside;
    outshone = outshone || (sky && !old.remnant && inside > 0 && weak.snr < kFarFainter * old.snr);
  }
  return outshone && share > 0.5;
}

// The components of repeaters' bursts are mostly a few widths apart, and their drift changes each one's best
// DM by a few widths across its band. Both limits are judgements, not measurements.
bool are_components(const PulsePlan& plan, const Pulse& first, const Pulse& second) {
  constexpr double kMostWidthsApart = 10;
  constexpr double kMostParting = 4;
  if (is_same_burst(plan, first, second)) return true;
  const double width = std::max(first.track.width, second.track.width);
  return std::abs(later_by(plan, first.track, second.track)) < kMostWidthsApart * width &&
         parting(plan, first.track, second.track) < kMostParting * width;
}

}  // namespace beamsift
