#include "pipeline/pulse/fit/fit.hpp"

#include "pipeline/pulse/fit/components.hpp"
#include "pipeline/pulse/fit/evidence.hpp"
#include "pipeline/pulse/fit/ghosts.hpp"

namespace beamsift {
namespace {

constexpr ShapeGrid kScreen{.samples = 3, .dm_step = 0.5, .dm_steps = 1, .width_ratio = 2, .time_reach = 0.7};
constexpr ShapeGrid kCoarse{.samples = 6, .dm_step = 0.5, .dm_steps = 3, .width_ratio = 2, .time_reach = 1};
constexpr ShapeGrid kFine{
    .samples = 16, .dm_step = 0.125, .dm_steps = 4, .width_ratio = 1.4, .time_reach = 0.3};
constexpr int kMostClimbs = 12;
// A fine grid adds less than this.
constexpr double kWorthFinishing = 0.85;

// Two bands' measured variances may differ by this share by chance (kNoiseSamples), which is no reason to
// refuse the whole band.
constexpr double kNoiseError = 0.06;

using Fits = std::vector<PulseFit*>;

Fits all_of(std::vector<PulseFit>& fits) {
  return fits_where(fits, [](const PulseFit&) { return true; });
}

// A track that runs off the data may have all its samples in a sub-band. If the fit has gone from there to
// the whole band, it holds the same samples, so it keeps their noise and not that of channels which it lacks.
void keep_noise_of_same_samples(const PulseFit& before, PulseFit& fit, Range band) {
  constexpr double kHardlyMore = 1.05;
  const auto channels_present = [](const Pulse& pulse) {
    return pulse.valid_fraction * static_cast<double>(pulse.track.channels.size());
  };
  if (fit.pulse.track.channels != band || before.pulse.track.channels == band ||
      channels_present(fit.pulse) > kHardlyMore * channels_present(before.pulse))
    return;
  const double width = fit.pulse.track.width;
  fit.pulse.snr *= std::sqrt(fit.noise.variance(width) / before.noise.variance(width));
  fit.noise = before.noise;
}

// Shape and sub-band take turns. A sub-band is chosen without knowing its noise, so each step is kept only
// if it is still better once that has been measured.
std::vector<PulseFit> climb(PulseTrials& trials, std::vector<PulseFit> fits, const PulsePlan& plan) {
  const Range band = plan.band();
  const double hopeless_snr = kWorthFinishing * kWorthFinishing * plan.settings.snr;
  std::vector<PulseFit> best = fits;
  const auto best_of = [&](const PulseFit* fit) -> PulseFit& { return best[fit - fits.data()]; };
  Fits climbing = all_of(fits);
  for (int step = 0; step < kMostClimbs && !climbing.empty(); ++step) {
    trials.fit_shape(climbing, kCoarse, PulseTrials::Noise::measured);
    for (PulseFit* fit : climbing) keep_noise_of_same_samples(best_of(fit), *fit, band);
    const auto refused = std::stable_partition(climbing.begin(), climbing.end(), [&](const PulseFit* fit) {
      const Pulse& before = best_of(fit).pulse;
      const bool to_whole = fit->pulse.track.channels == band;
      return fit->pulse.track.channels == before.track.channels ||
             merit(plan, fit->pulse) > (to_whole ? 1 - kNoiseError : 1) * merit(plan, before);
    });
    // Interference may have drawn the choice away from a burst that fills the band.
    Fits widened;
    for (PulseFit* fit : std::span(refused, climbing.end())) {
      if (fit->pulse.track.channels == band || best_of(fit).pulse.track.channels == band) continue;
      *fit = best_of(fit);
      fit->pulse.track.channels = band;
      widened.push_back(fit);
    }
    climbing.erase(refused, climbing.end());
    // A fit that has not moved since its band was last chosen would get the same band again. One that is far
    // too weak could be saved only by a band that is far from its own, and that band has seeds too.
    std::erase_if(climbing, [&](const PulseFit* fit) {
      const PulseTrack before = std::exchange(best_of(fit), *fit).pulse.track;
      return (step > 0 && fit->pulse.track == before) || fit->pulse.snr < kNearlySame * hopeless_snr;
    });
    trials.fit_band(climbing);
    std::erase_if(climbing, [&](const PulseFit* fit) {
      const bool settled = !fit->at_edge && fit->pulse.track.channels == best_of(fit).pulse.track.channels;
      return settled || fit->pulse.snr < hopeless_snr;
    });
    climbing.insert(climbing.end(), widened.begin(), widened.end());
  }
  return best;
}

// Several seeds may climb to one pulse. A fit that a stronger one could explain must be fitted again once
// that has been erased, so there is no point in finishing it.
void mark_outshone(const PulsePlan& plan, Fits passing) {
  std::ranges::stable_sort(passing, {},
                           [](const PulseFit* fit) { return std::pair(fit->pulse.beam, -fit->pulse.snr); });
  for (auto first = passing.begin(), own = first; own != passing.end(); ++own) {
    if ((*own)->pulse.beam != (*first)->pulse.beam) first = own;
    (*own)->outshone = std::any_of(first, own, [&](const PulseFit* other) {
      return !other->outshone && explains(plan, other->pulse, (*own)->pulse);
    });
  }
}

void finish(PulseTrials& trials, Fits fits) {
  for (int pass = 0; pass < 3 && !fits.empty(); ++pass) {
    trials.fit_shape(fits, kFine);
    std::erase_if(fits, [](const PulseFit* fit) { return !fit->at_edge; });
  }
}

// Noise is measured clear of the pulse, at the width that the fit had then. If the fit has grown since, an
// excess of noise may be the pulse's own wings.
void renew_noise(PulseTrials& trials, std::vector<PulseFit>& fits) {
  constexpr double kGrown = 1.15;  // more than rounding to a level's samples usually makes
  const Fits grown = fits_where(fits, [&](const PulseFit& fit) {
    return !fit.outshone && fit.pulse.snr >= kWorthFinishing * trials.plan().settings.snr &&
           fit.noise.variances[1] > 1 && fit.pulse.track.width > kGrown * fit.noise.widths[1];
  });
  trials.fit_shape(grown, kFine, PulseTrials::Noise::measured);
}

std::vector<PulseFit> copies_of(const Fits& fits) {
  std::vector<PulseFit> copies;
  for (const PulseFit* fit : fits) copies.push_back(*fit);
  return copies;
}

// A fit that covers two components becomes the brighter, if that passes alone.
void take_first_components(PulseTrials& trials, const Fits& fits) {
  std::vector<PulseFit> parts = copies_of(fits);
  const Fits parted = part_components(trials, all_of(parts));
  // Its width may not grow enough to take in the other component again.
  ShapeGrid grid = kCoarse;
  grid.width_ratio = kFine.width_ratio;
  grid.time_reach = kFine.time_reach;
  trials.fit_shape(parted, grid, PulseTrials::Noise::measured);
  finish(trials, parted);
  for (const PulseFit* part : parted) {
    if (passes(trials.plan(), part->pulse)) *fits[part - parts.data()] = *part;
  }
}

// A track of some DM picks up part of an undispersed pulse, and the climb may end there. So a fit moves to DM
// 0 if it keeps more than `share` of its S/N there, and still passes. Returns the fits that moved.
Fits try_without_dispersion(PulseTrials& trials, const Fits& fits, double share) {
  std::vector<PulseFit> rivals = copies_of(fits);
  trials.fit_undispersed(all_of(rivals));
  ShapeGrid fixed_dm = kFine;
  fixed_dm.dm_steps = 0;
  trials.fit_shape(all_of(rivals), fixed_dm);
  Fits moved;
  for (std::size_t i = 0; i < fits.size(); ++i) {
    if (rivals[i].pulse.snr < share * fits[i]->pulse.snr || !passes(trials.plan(), rivals[i].pulse)) continue;
    *fits[i] = rivals[i];
    moved.push_back(fits[i]);
  }
  return moved;
}

}  // namespace

void screen_seeds(PulseEngine& engine, std::vector<PulseFit>& seeds) {
  PulseTrials(engine).fit_shape(all_of(seeds), kScreen);
}

std::vector<PulseFit> fit_pulses(PulseEngine& engine, std::span<const Pulse> seeds,
                                 std::span<const Recurrence> recent) {
  // A track that sweeps over more widths than this keeps under 0.4 of an undispersed pulse's S/N.
  constexpr double kShortSweep = 8;
  // Interference in a few channels fits any DM, so it is logged at DM 0 if it keeps this share of its S/N
  // there.
  constexpr double kNarrowbandShare = 0.8;
  const PulsePlan& plan = engine.plan();
  PulseTrials trials(engine);
  std::vector<PulseFit> fits = climb(trials, std::vector<PulseFit>(seeds.begin(), seeds.end()), plan);
  mark_outshone(plan, fits_where(fits, [&](const PulseFit& fit) { return passes(plan, fit.pulse); }));
  finish(trials, fits_where(fits, [&](const PulseFit& fit) {
           return !fit.outshone && fit.pulse.snr >= kWorthFinishing * plan.settings.snr;
         }));
  renew_noise(trials, fits);
  const auto passed_and = [&](const auto& holds) {
    return fits_where(fits, [&](const PulseFit& fit) {
      return !fit.outshone && passes(plan, fit.pulse) && holds(fit.pulse);
    });
  };
  const Fits passed = passed_and([](const Pulse&) { return true; });
  take_first_components(trials, passed);
  try_without_dispersion(trials, passed_and([&](const Pulse& pulse) {
                           return pulse.track.delay * plan.dispersion.share_across(pulse.track.channels) <=
                                  kShortSweep * pulse.track.width;
                         }),
                         1);
  weigh_evidence(trials, passed, recent);
  const Fits narrow =
      passed_and([](const Pulse& pulse) { return lost_to_narrowband(pulse) && pulse.track.delay > 0; });
  for (PulseFit* fit : try_without_dispersion(trials, narrow, kNarrowbandShare)) {
    fit->pulse.arrival.time = fit->pulse.track.time;
    fit->pulse.arrival.delay = 0;
  }
  measure_reach(trials, passed);

  for (PulseFit& fit : fits) {
    fit.pulse.baseline = fit.noise.baseline;
    fit.pulse.variance = fit.noise.variance(fit.pulse.track.width);
  }
  return fits;
}

}  // namespace beamsift
