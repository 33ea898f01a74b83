#include "pipeline/pulse/verdicts/sifter.hpp"

#include <fmt/core.h>

#include <tuple>

namespace beamsift {
namespace {

// Orders the fits of a burst. The lowest gives the burst its candidate: that is the strongest beam's fit, and
// the fit in the beams' mean only if no beam has one.
auto rank(const BeamField& field, const Pulse& pulse) {
  return std::tuple(pulse.beam == field.mean(), -pulse.snr, pulse.beam, pulse.track.time);
}

// Makes the candidate `rfi`, with the reason why its pulse is interference whatever other beams hold.
void veto_by_rival(const PulsePlan& plan, const Pulse& pulse, Candidate& candidate) {
  const bool lost = pulse.evidence < 0;
  if (lost && pulse.rival == Rival::narrowband) {
    candidate.veto(Reason::narrowband, "narrowband: a few channels hold its power");
  } else if (pulse_of(candidate).dm < plan.settings.rfi_dm) {
    candidate.veto(Reason::low_dm, fmt::format("low DM: under {}", plan.settings.rfi_dm));
  } else if (pulse.rival == Rival::undispersed) {
    candidate.veto(Reason::low_dm, "low DM: DM 0 fits as well");
  } else {
    candidate.veto(Reason::other, pulse.rival == Rival::chirp ? "chirp: a linear sweep fits better"
                                                              : "packets: undispersed pieces fit as well");
  }
}

std::string id_of(const PulseTrack& track, Index beam) {
  return fmt::format("t{}b{}s{}c{}", std::llround(track.time), beam, std::llround(track.delay),
                     track.channels.begin);
}

}  // namespace

double PulseSifter::likeness(const Burst& burst, const Pulse& pulse) const {
  // Two beams' fits are one burst if their coupling() is above this. Two aligned boxcars have that coupling
  // when one is 1 / 0.4^2 = 6 times as wide as the other. A lower value joins more unrelated pulses, and a
  // higher one gives more bursts twice. This value is a judgement, not a measurement.
  constexpr double kSame = 0.4;
  // Beams may see different parts of a burst's spectrum, so both tracks are given the same channels. Those
  // are the channels of the fit that would lose its candidate, so that interference in a few channels cannot
  // claim a burst.
  PulseTrack a = burst.strongest.track;
  PulseTrack b = pulse.track;
  const bool outranks = rank(plan_.field, pulse) < rank(plan_.field, burst.strongest);
  a.channels = b.channels = outranks ? a.channels : b.channels;
  const double shared = coupling(plan_.dispersion, a, b);
  if (shared <= kSame || burst.sightings[pulse.beam].kind == Sighting::Kind::fitted) return 0;
  // A fit that would be a candidate is joined to stronger interference only if their coupling is at least
  // this, each in its own band. The value is a judgement: it is stricter than kSame because a wrong join here
  // hides a burst.
  constexpr double kSurelySame = 0.8;
  const Pulse& loser = outranks ? burst.strongest : pulse;
  const bool overruled = loser.beam != plan_.field.mean() && !is_interference(plan_, loser) &&
                         is_interference(plan_, outranks ? pulse : burst.strongest);
  return overruled && coupling(plan_.dispersion, burst.strongest.track, pulse.track) < kSurelySame ? 0
                                                                                                   : shared;
}

void PulseSifter::place(const Pulse& pulse) {
  const BeamField& field = plan_.field;
  const auto alike = [&](const Held& held) { return likeness(held.burst, pulse); };
  auto held = field.count > 1 ? std::ranges::max_element(open_, {}, alike) : open_.end();
  if (held == open_.end() || alike(*held) == 0) {
    // A late fit of a burst that has already been returned is dropped, since that burst was measured in this
    // beam too. A fit that is this many times stronger is kept as a new burst: the old one would have waited
    // for so strong a seed of its own. This value is a judgement, not a measurement.
    constexpr double kMuchStronger = 1.25;
    const auto repeats = [&](const Held& old) {
      return alike(old) > 0 &&
             (pulse.beam == field.mean() || pulse.snr < kMuchStronger * old.burst.strongest.snr);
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
  // A returned burst is remembered for this many more chunks, after the last in which a seed awaited it. A
  // fit that comes later still gives a second candidate. This value is a judgement, not a measurement.
  constexpr Index kRememberedChunks = 2;
  std::erase_if(given_, [](const Held& old) { return old.chunks >= kRememberedChunks; });
  // Whether another beam has a seed on the burst's track, with over that share of its S/N.
  const auto is_awaited = [&](const Burst& burst, double share) {
    return std::ranges::any_of(news.waiting, [&](const Pulse& seed) {
      return seed.snr > share * burst.strongest.snr && likeness(burst, seed) > 0;
    });
  };
  for (Held& old : given_) old.chunks = is_awaited(old.burst, 0) ? 0 : old.chunks + 1;
  std::ranges::sort(news.found, {}, [&](const Pulse& pulse) { return rank(plan_.field, pulse); });
  for (const Pulse& pulse : news.found) place(pulse);

  // A seed has at least about this share of its fit's S/N, as PulsePlan::seed_snr assumes. A weaker one could
  // not give the burst its values, so it is not waited for.
  constexpr double kMayOutrank = 2.0 / 3;
  std::vector<Burst> bursts;
  const double longest_hold = 2 + plan_.max_fit_delay / plan_.chunk;
  for (Held& held : std::exchange(open_, {})) {
    if (is_awaited(held.burst, kMayOutrank) && static_cast<double>(++held.chunks) < longest_hold) {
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
      .id = id_of(track, coincidence.beam),
      .group = id_of(pulse.leader, coincidence.beam),
      .reason = at_dm_limit(plan, pulse) ? "dispersed, perhaps beyond the DM limit" : "dispersed",
      .snr = pulse.snr,
      .time_s = pulse.arrival.time * header.spectrum_s,
      .frequency_mhz = highest_mhz(header),
      .valid_fraction = pulse.valid_fraction,
      .evidence = pulse.evidence,
      .values =
          PulseValues{.dm = plan.dispersion.dm_of(pulse.arrival.delay),
                      .width_s = track.width * header.spectrum_s,
                      .band_low_mhz = rising_mhz(header, static_cast<double>(track.channels.begin) - 0.5),
                      .band_high_mhz = rising_mhz(header, static_cast<double>(track.channels.end) - 0.5),
                      .dm_error = plan.dispersion.dm_of(pulse.arrival.delay_error),
                      .time_error_s = pulse.arrival.time_error * header.spectrum_s}};
  if (is_interference(plan, pulse)) veto_by_rival(plan, pulse, candidate);
  coincidence.mark(candidate);
  return candidate;
}

}  // namespace beamsift
