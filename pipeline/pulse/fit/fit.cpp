#include "pipeline/pulse/fit/fit.hpp"

#include "pipeline/pulse/fit/trials.hpp"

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

Fits all_of(std::vector<PulseFit>& fits) {
  return fits_where(fits, [](const PulseFit&) { return true; });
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
    trials.measure_noise(climbing);
    trials.fit_shape(climbing, kCoarse);
    const auto refused = std::stable_partition(climbing.begin(), climbing.end(), [&](const PulseFit* fit) {
      const Pulse& before = best_of(fit).pulse;
      return fit->pulse.track.channels == before.track.channels ||
             merit(plan, fit->pulse) > merit(plan, before);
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
    for (const PulseFit* fit : climbing) best_of(fit) = *fit;
    trials.fit_band(climbing);
    std::erase_if(climbing, [&](const PulseFit* fit) {
      const bool settled = !fit->at_edge && fit->pulse.track.channels == best_of(fit).pulse.track.channels;
      return settled || fit->pulse.snr < hopeless_snr;
    });
    climbing.insert(climbing.end(), widened.begin(), widened.end());
  }
  return best;
}

// Whether the power is spread over little of the band, or passes the threshold only by a few bright pieces.
// `spectrum` covers the whole band.
bool is_narrowband(const PulsePlan& plan, const Pulse& pulse, const std::vector<Series::Box>& spectrum) {
  constexpr double kLeastShare = 0.05;
  constexpr double kBrightSigmas = 4.5;
  const Index pieces = std::ssize(spectrum);
  std::vector<Series::Box> own;
  Series::Box all;
  double squares = 0;
  Index present = 0;
  for (Index i = 0; i < pieces; ++i) {
    const Series::Box& piece = spectrum[i];
    present += piece.count > 0 ? 1 : 0;
    if (!pulse.track.channels.contains(plan.header.channels * i / pieces)) continue;
    own.push_back(piece);
    all = all + piece;
    squares += piece.sum * piece.sum - piece.count;
  }
  if (count_islands(spectrum, {0, pieces}) >= kSureIslands) return false;
  const double few = kLeastShare * static_cast<double>(std::max(present, pieces / 4));
  if (static_cast<double>(own.size()) < few || all.sum * all.sum < few * squares) return true;

  Series::Box rest = all;
  double outliers = 0;
  for (const Series::Box& piece : own) {
    if (piece.sum <= 2 * all.sum / all.count * piece.count + kBrightSigmas * std::sqrt(piece.count)) continue;
    rest = rest - piece;
    ++outliers;
  }
  const double left = rest.sum / all.sum * std::sqrt(all.count / std::max(1.0, rest.count));
  return outliers < few && left < 0.9 && left * pulse.snr < plan.settings.snr;
}

void test_spectra(PulseTrials& trials, const PulsePlan& plan, const Fits& fits) {
  constexpr Index kPieces = 256;
  const std::vector<std::vector<Series::Box>> spectra =
      trials.spectra(fits, std::min(kPieces, plan.header.channels));
  for (std::size_t i = 0; i < fits.size(); ++i) {
    Pulse& pulse = fits[i]->pulse;
    pulse.shape = is_narrowband(plan, pulse, spectra[i]) ? PulseShape::narrowband : PulseShape::dispersed;
    std::array<Series::Box, kProfilePieces> coarse;
    for (Index piece = 0, pieces = std::ssize(spectra[i]); piece < pieces; ++piece) {
      Series::Box& box = coarse[piece * kProfilePieces / pieces];
      if (pulse.track.channels.contains(plan.header.channels * piece / pieces)) box = box + spectra[i][piece];
    }
    std::ranges::transform(coarse, pulse.spectrum.begin(), &Series::Box::snr);
  }
}

// Interference fits some small DM by chance.
void test_dispersion(PulseTrials& trials, const PulsePlan& plan, Fits fits) {
  std::erase_if(fits, [&](const PulseFit* fit) {
    const PulseTrack& track = fit->pulse.track;
    return fit->pulse.shape == PulseShape::dispersed &&
           track.delay * plan.dispersion.share_across(track.channels) > 8 * track.width;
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
    if (pulse.shape == PulseShape::narrowband && rival.snr > 0.8 * pulse.snr && passes(plan, rival))
      pulse = rival;
    if (gain > std::max(6.0, 0.02 * pulse.snr * pulse.snr)) continue;
    if (gain <= 0) pulse = rival;
    if (pulse.shape == PulseShape::dispersed) pulse.shape = PulseShape::undispersed;
  }
}

}  // namespace

std::vector<Pulse> screen_seeds(PulseEngine& engine, std::span<const Pulse> seeds) {
  std::vector<PulseFit> fits(seeds.begin(), seeds.end());
  PulseTrials(engine).fit_shape(all_of(fits), kScreen);
  return pulses_of(fits);
}

std::vector<Pulse> fit_pulses(PulseEngine& engine, std::span<const Pulse> seeds) {
  const PulsePlan& plan = engine.plan();
  const double threshold = plan.settings.snr;
  PulseTrials trials(engine);
  std::vector<PulseFit> fits = climb(trials, std::vector<PulseFit>(seeds.begin(), seeds.end()), plan);
  Fits finishing =
      fits_where(fits, [&](const PulseFit& fit) { return fit.pulse.snr >= kWorthFinishing * threshold; });
  for (int pass = 0; pass < 3 && !finishing.empty(); ++pass) {
    trials.fit_shape(finishing, kFine);
    std::erase_if(finishing, [](const PulseFit* fit) { return !fit->at_edge; });
  }
  const Fits passed = fits_where(fits, [&](const PulseFit& fit) { return passes(plan, fit.pulse); });
  test_spectra(trials, plan, passed);
  test_dispersion(trials, plan, passed);

  for (PulseFit& fit : fits) {
    fit.pulse.baseline = fit.noise.baseline;
    fit.pulse.variance = fit.noise.variance(fit.pulse.track.width);
  }
  return pulses_of(fits);
}

}  // namespace beamsift
