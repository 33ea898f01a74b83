#include "pipeline/pulse/fit.hpp"

#include "pipeline/pulse/trials.hpp"

namespace beamsift {
namespace {

constexpr ShapeGrid kScreen{.samples = 3, .dm_step = 0.5, .dm_steps = 1, .width_ratio = 2, .time_reach = 0.7};
constexpr ShapeGrid kCoarse{.samples = 6, .dm_step = 0.5, .dm_steps = 3, .width_ratio = 2, .time_reach = 1};
constexpr ShapeGrid kFine{
    .samples = 16, .dm_step = 0.125, .dm_steps = 4, .width_ratio = 1.4, .time_reach = 0.3};
constexpr int kMostClimbs = 12;
// A fine grid adds less than this.
constexpr double kWorthFinishing = 0.85;

using Fits = std::vector<PulseFit*>;

std::vector<PulseFit> start_fits(std::span<const Pulse> seeds) {
  std::vector<PulseFit> fits;
  fits.reserve(seeds.size());
  for (const Pulse& seed : seeds) fits.push_back({seed});
  return fits;
}

template <class Test>
Fits those_of(std::vector<PulseFit>& fits, const Test& holds) {
  Fits chosen;
  for (PulseFit& fit : fits) {
    if (holds(fit)) chosen.push_back(&fit);
  }
  return chosen;
}

Fits all_of(std::vector<PulseFit>& fits) {
  return those_of(fits, [](const PulseFit&) { return true; });
}

// Shape and sub-band take turns. A sub-band is chosen without knowing its noise, so each step is kept only
// if it is still better once that has been measured.
std::vector<PulseFit> climb(PulseTrials& trials, std::vector<PulseFit> fits, double hopeless_snr) {
  std::vector<PulseFit> best = fits;
  const auto best_of = [&](const PulseFit* fit) -> PulseFit& { return best[fit - fits.data()]; };
  Fits climbing = all_of(fits);
  for (int step = 0; step < kMostClimbs && !climbing.empty(); ++step) {
    trials.measure_noise(climbing);
    trials.fit_shape(climbing, kCoarse);
    std::erase_if(climbing, [&](const PulseFit* fit) {
      const bool new_band = fit->pulse.track.channels != best_of(fit).pulse.track.channels;
      return new_band && trials.merit(fit->pulse) <= trials.merit(best_of(fit).pulse);
    });
    for (const PulseFit* fit : climbing) best_of(fit) = *fit;
    trials.fit_band(climbing);
    std::erase_if(climbing, [&](const PulseFit* fit) {
      const bool settled = !fit->at_edge && fit->pulse.track.channels == best_of(fit).pulse.track.channels;
      return settled || fit->pulse.snr < hopeless_snr;
    });
  }
  return best;
}

// Interference fits some small DM by chance, and in a few channels any DM at all.
void test_dispersion(PulseTrials& trials, const PulsePlan& plan, Fits fits) {
  const auto narrow = [&](const PulseTrack& track) {
    return track.channels.size() * kParts <= plan.header.channels;
  };
  std::erase_if(fits, [&](const PulseFit* fit) {
    const PulseTrack& track = fit->pulse.track;
    return !narrow(track) && track.sweep * plan.dispersion.share_across(track.channels) > 8 * track.width;
  });
  std::vector<PulseFit> rivals;
  for (const PulseFit* fit : fits) rivals.push_back(*fit);
  trials.fit_undispersed(all_of(rivals));
  ShapeGrid fixed_dm = kFine;
  fixed_dm.dm_steps = 0;
  trials.fit_shape(all_of(rivals), fixed_dm);
  for (std::size_t i = 0; i < fits.size(); ++i) {
    Pulse& pulse = fits[i]->pulse;
    const Pulse& rival = rivals[i].pulse;
    // The gain in chi-squared: 2.5 sigma, and for a bright signal more than a poor model of its shape gives.
    const double gain = pulse.snr * pulse.snr - rival.snr * rival.snr;
    if (gain > std::max(6.0, 0.02 * pulse.snr * pulse.snr)) continue;
    if (gain <= 0 || narrow(pulse.track)) pulse = rival;
    pulse.dispersed = false;
  }
}

}  // namespace

std::vector<double> screen_seeds(PulseEngine& engine, std::span<const Pulse> seeds) {
  std::vector<PulseFit> fits = start_fits(seeds);
  PulseTrials(engine).fit_shape(all_of(fits), kScreen);
  std::vector<double> snrs(fits.size());
  std::ranges::transform(fits, snrs.begin(), [](const PulseFit& fit) { return fit.pulse.snr; });
  return snrs;
}

std::vector<Pulse> fit_pulses(PulseEngine& engine, std::span<const Pulse> seeds) {
  const PulsePlan& plan = engine.plan();
  const double threshold = plan.settings.snr;
  PulseTrials trials(engine);
  std::vector<PulseFit> fits =
      climb(trials, start_fits(seeds), kWorthFinishing * kWorthFinishing * threshold);
  Fits finishing =
      those_of(fits, [&](const PulseFit& fit) { return fit.pulse.snr >= kWorthFinishing * threshold; });
  for (int pass = 0; pass < 3 && !finishing.empty(); ++pass) {
    trials.fit_shape(finishing, kFine);
    std::erase_if(finishing, [](const PulseFit* fit) { return !fit->at_edge; });
  }
  for (PulseFit& fit : fits) fit.pulse.dispersed = true;
  test_dispersion(trials, plan,
                  those_of(fits, [&](const PulseFit& fit) { return fit.pulse.snr >= threshold; }));

  std::vector<Pulse> pulses(fits.size());
  std::ranges::transform(fits, pulses.begin(), &PulseFit::pulse);
  return pulses;
}

}  // namespace beamsift
