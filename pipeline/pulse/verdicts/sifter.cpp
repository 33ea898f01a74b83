#include "pipeline/pulse/verdicts/sifter.hpp"

#include <fmt/core.h>

#include <tuple>

namespace beamsift {
namespace {

// Lowest for the pulse that gives a burst its candidate: the strongest, and the mean's only if no beam has
// one.
auto rank(const BeamField& field, const Pulse& pulse) {
  return std::tuple(pulse.beam == field.mean(), -pulse.snr, pulse.beam, pulse.track.time);
}

// Why the pulse is interference by its shape alone; empty if it is not.
std::string own_veto(const PulsePlan& plan, const Pulse& pulse) {
  if (pulse.shape == PulseShape::narrowband) return "narrowband: a few channels hold its power";
  if (plan.dispersion.dm_of(pulse.track.delay) < plan.settings.rfi_dm)
    return fmt::format("low DM: under {}", plan.settings.rfi_dm);
  return pulse.shape == PulseShape::undispersed ? "low DM: DM 0 fits as well" : "";
}

}  // namespace

double PulseSifter::likeness(const Burst& burst, const Pulse& pulse) const {
  constexpr double kSame = 0.4;
  // Beams see different parts of a burst's spectrum, so the tracks are compared over the channels of the one
  // that would lose its candidate. Interference may lie on a burst's track for a few of the burst's.
  PulseTrack a = burst.strongest.track;
  PulseTrack b = pulse.track;
  const bool outranks = rank(plan_.field, pulse) < rank(plan_.field, burst.strongest);
  a.channels = b.channels = outranks ? a.channels : b.channels;
  const double shared = coupling(plan_.dispersion, a, b);
  if (shared <= kSame || burst.sightings[pulse.beam].kind == Sighting::Kind::fitted) return 0;
  // A candidate loses its candidate to interference only if they are alike in band too.
  constexpr double kSurelySame = 0.8;
  const Pulse& loser = outranks ? burst.strongest : pulse;
  const bool overruled = loser.beam != plan_.field.mean() && own_veto(plan_, loser).empty() &&
                         !own_veto(plan_, outranks ? pulse : burst.strongest).empty();
  return overruled && coupling(plan_.dispersion, burst.strongest.track, pulse.track) < kSurelySame ? 0
                                                                                                   : shared;
}

void PulseSifter::place(const Pulse& pulse) {
  const BeamField& field = plan_.field;
  const auto alike = [&](const Held& held) { return likeness(held.burst, pulse); };
  auto held = field.count > 1 ? std::ranges::max_element(open_, {}, alike) : open_.end();
  if (held == open_.end() || alike(*held) == 0) {
    // That burst was measured in this beam too. Had this been much stronger, it would have waited for it.
    const auto repeats = [&](const Held& old) {
      return alike(old) > 0 && (pulse.beam == field.mean() || pulse.snr < 1.25 * old.burst.strongest.snr);
    };
    if (std::ranges::any_of(given_, repeats)) return;
    held = open_.insert(open_.end(), Held{Burst{pulse, std::vector<Sighting>(field.searched())}});
  }
  Burst& burst = held->burst;
  burst.sightings[pulse.beam] = {Sighting::Kind::fitted, pulse.snr};
  held->fits.push_back(pulse);
  if (rank(field, pulse) < rank(field, burst.strongest)) burst.strongest = pulse;
}

std::vector<Burst> PulseSifter::add(ChunkPulses news) {
  constexpr Index kRememberedChunks = 2;
  std::erase_if(given_, [](const Held& old) { return old.chunks >= kRememberedChunks; });
  for (Held& old : given_) ++old.chunks;
  std::ranges::sort(news.found, {}, [&](const Pulse& pulse) { return rank(plan_.field, pulse); });
  for (const Pulse& pulse : news.found) place(pulse);

  std::vector<Burst> bursts;
  const double longest_hold = 2 + plan_.max_fit_delay / plan_.chunk;
  for (Held& held : std::exchange(open_, {})) {
    const bool awaited =
        std::ranges::any_of(news.waiting, [&](const Pulse& seed) { return likeness(held.burst, seed) > 0; });
    if (awaited && static_cast<double>(++held.chunks) < longest_hold) {
      open_.push_back(std::move(held));
      continue;
    }
    for (const Pulse& fit : held.fits) {
      held.burst.sightings[fit.beam].shared_snr =
          fit.snr * coupling(plan_.dispersion, fit.track, held.burst.strongest.track);
    }
    if (plan_.field.measures) given_.push_back({held.burst});
    bursts.push_back(std::move(held.burst));
  }
  std::ranges::stable_sort(bursts, {}, [](const Burst& burst) { return burst.strongest.track.time; });
  return bursts;
}

std::optional<Candidate> burst_candidate(const PulsePlan& plan, const Burst& burst) {
  const Header& header = plan.header;
  const Pulse& pulse = burst.strongest;
  const PulseTrack& track = pulse.track;
  const Coincidence coincidence(plan.field, burst.sightings, pulse.beam, 1 - 1 / pulse.variance);
  if (coincidence.redundant) return std::nullopt;
  Candidate candidate{
      .id = fmt::format("t{}b{}s{}c{}", std::llround(track.time), coincidence.beam, std::llround(track.delay),
                        track.channels.begin),
      .reason = at_dm_limit(plan, track) ? "dispersed, perhaps beyond the DM limit" : "dispersed",
      .snr = pulse.snr,
      .time_s = track.time * header.spectrum_s,
      .frequency_mhz = highest_mhz(header),
      .valid_fraction = pulse.valid_fraction,
      .values =
          PulseValues{.dm = plan.dispersion.dm_of(track.delay),
                      .width_s = track.width * header.spectrum_s,
                      .band_low_mhz = rising_mhz(header, static_cast<double>(track.channels.begin) - 0.5),
                      .band_high_mhz = rising_mhz(header, static_cast<double>(track.channels.end) - 0.5)}};
  if (std::string reason = own_veto(plan, pulse); !reason.empty())
    candidate.veto(pulse.shape == PulseShape::narrowband ? Reason::narrowband : Reason::low_dm,
                   std::move(reason));
  coincidence.mark(candidate);
  return candidate;
}

}  // namespace beamsift
