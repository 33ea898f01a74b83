#include "pipeline/drift/fit/light_curve.hpp"

namespace beamsift {
namespace {

// The run most likely to hold a signal of this amplitude. The log-likelihood is a sum over the run, so this
// is a search for the maximum subarray.
SummedRun likeliest_run(std::span<const TrialSums> sums, double amplitude) {
  const auto likelihood = [&](const SummedRun& run) { return run.total - 0.5 * amplitude * run.variance; };
  SummedRun best;
  SummedRun run;
  for (const TrialSums& next : sums) {
    if (likelihood(run) <= 0) run = {{run.places.end, run.places.end}};
    run.extend(next);
    if (likelihood(run) > likelihood(best)) best = run;
  }
  return best;
}

SummedRun whole_run(std::span<const TrialSums> sums) {
  SummedRun whole;
  for (const TrialSums& next : sums) whole.extend(next);
  return whole;
}

}  // namespace

// The run and the amplitude are estimated from each other in turn.
SummedRun brightest_run(std::span<const TrialSums> sums, double amplitude) {
  constexpr int kPasses = 6;
  SummedRun run = likeliest_run(sums, amplitude);
  for (int pass = 1; pass < kPasses && run.variance > 0; ++pass)
    run = likeliest_run(sums, run.total / run.variance);
  return run;
}

Range rows_on(std::span<const TrialSums> rows) {
  // In S/N squared. Half of a steady signal has 0.5 of the whole's, and a signal that is on for just half of
  // the window has 2 there. A lower value lets noise cut more steady tones short.
  constexpr double kClearGain = 1.5;
  const SummedRun whole = whole_run(rows);
  if (whole.places.size() < kFewestRowsToDivide || whole.variance <= 0) return whole.places;
  const SummedRun run = brightest_run(rows, whole.total / whole.variance);
  const bool burst = 2 * run.places.size() <= whole.places.size() &&
                     run.snr() * run.snr() > kClearGain * whole.snr() * whole.snr();
  if (!burst) return whole.places;
  // A signal that only fades is still there in the other spectra. Of 16 powers that follow Rayleigh's law,
  // one is this many times the mean of the others for one tone in 3,000.
  constexpr double kDeepestFade = 16;
  constexpr double kPlainSnr = 4;
  const SummedRun rest{.total = whole.total - run.total, .variance = whole.variance - run.variance};
  const bool fades =
      rest.snr() > kPlainSnr && run.total / run.variance < kDeepestFade * rest.total / rest.variance;
  return fades ? whole.places : run.places;
}

LightCurve::LightCurve(std::span<const TrialSums> rows)
    : power(rows.size()), trust(rows.size()), share(rows.size()) {
  const SummedRun whole = whole_run(rows);
  if (whole.variance <= 0) return;
  const double mean = whole.total / whole.variance;
  double excess = 1;  // the chi-squared about the mean, less its degrees of freedom
  for (const TrialSums& row : rows) {
    if (row.variance > 0) excess += std::pow(row.total - mean * row.variance, 2) / row.variance - 1;
  }
  const double true_variance = std::max(0.0, excess) / whole.variance;
  double all = 0;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const double variance = rows[i].variance;
    trust[i] = true_variance * variance / (1 + true_variance * variance);
    power[i] = std::max(0.0, variance > 0 ? std::lerp(mean, rows[i].total / variance, trust[i]) : mean);
    all += share[i] = power[i] * power[i] * variance;
  }
  for (std::size_t i = 0; i < rows.size() && all > 0; ++i)
    centre += static_cast<double>(i) * (share[i] /= all);
  for (std::size_t i = 0; i < rows.size(); ++i)
    spread += share[i] * std::pow(static_cast<double>(i) - centre, 2);
  spread = std::sqrt(spread);
}

// A box is placed by its edges, so the error has other powers of the S/N than a smooth fit's would. The
// factors were fitted to simulated tones of 16 spectra, S/N 14 to 400, 0.3 to 25 channels per spectrum and
// widths of up to 60 channels. tests/search/tone_verdicts.cpp checks them.
double crossing_noise(const Track& track, double snr, double blur) {
  const double width = std::max(1.0, track.width);
  const double sharp_edges = std::hypot(2.2 * std::sqrt(width) / snr, 12 * width / (snr * snr));
  const double own_width = std::sqrt(std::max(0.0, width * width - track.rate * track.rate));
  const double soft_edges = std::max(own_width, blur) / std::cbrt(snr * snr);
  const double grid = 0.05 + 0.01 * width;
  return std::hypot(sharp_edges, soft_edges, grid);
}

double rate_error(const Hit& hit, const TrackRows& rows) {
  const double width = std::max(1.0, hit.track.width);
  // One spectrum shows drift only as width.
  if (hit.rows.size() == 1) return width;
  const auto on = [&](std::span<const TrialSums> sums) {
    return sums.subspan(hit.rows.begin, hit.rows.size());
  };
  const LightCurve curve(on(rows.centred));

  // A signal of power p that lies x channels off the track makes the outer boxes differ by 2 p x.
  double squares = 0;
  double noise = 0;
  double noise_variance = 0;
  double scale = 0;
  for (Index i = 0; i < hit.rows.size(); ++i) {
    const TrialSums& below = on(rows.below)[i];
    const TrialSums& above = on(rows.above)[i];
    if (below.covered <= 0 || above.covered <= 0) continue;
    const double variance = below.variance + above.variance;
    const double cover = std::min(below.covered, above.covered);
    squares += std::pow((above.total / above.covered - below.total / below.covered) * cover, 2);
    noise += variance;
    noise_variance += 2 * variance * variance;
    scale += std::pow(2 * curve.power[i] * hit.track.width * cover / (width * width), 2);
  }
  // The outer boxes also hold what spills over the track's edges. For a Gaussian, that is this share.
  constexpr double kGaussianSpill = 0.19;
  const double inside = whole_run(on(rows.centred)).total * width / hit.track.width;
  const double spill = (whole_run(on(rows.below)).total + whole_run(on(rows.above)).total) / inside - 1;
  const double blur = inside > 0 ? width * std::clamp(spill / kGaussianSpill, 0.0, 1.0) : 0;
  // Noise is taken off with three standard errors to spare. A tone may also lie anywhere within a channel,
  // which is a variance of a twelfth.
  const double straying =
      scale > 0 ? (squares - noise - 3 * std::sqrt(noise_variance)) / scale - 1.0 / 12 : 0;
  // An oscillator strays slowly, so the spectra count as only about four independent places. A line through
  // four has an error of sqrt(12 / 4) times their scatter, from one end to the other.
  constexpr double kCrossingVariance = 3;
  return std::sqrt(std::pow(crossing_noise(hit.track, hit.snr, blur), 2) +
                   kCrossingVariance * std::max(0.0, straying)) /
         curve.lever();
}

}  // namespace beamsift
