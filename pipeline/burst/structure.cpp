// The structure of a profile on a scale of w bins is the energy of its slope there:
//
//     slope(t) = (sum of the w bins after t - sum of the w bins before t) / sqrt(2 w)
//     structure = sum over t of slope(t)^2
//
// The finest scale on which the structure stands clear of noise is chosen, and its peak in DM is the result.

#include <numbers>
#include <numeric>

#include "pipeline/burst/measurements.hpp"
#include "pipeline/injection/dice.hpp"

namespace beamsift {
namespace {

// The grid: sub-bands, bins across the pulse, and the trial DMs on either side of the candidate's. A drifting
// burst has its highest S/N at a DM that is off by about one width across its band, so the trials reach two.
constexpr Index kStructureBands = 128;
constexpr double kStructureWidthBins = 64;
constexpr Index kTrialsEachWay = 96;
constexpr double kReachWidths = 2;
// A scale counts if its structure peaks this many standard deviations above that of noise. Noise alone peaks
// at about 4 among the trials, since a sum of squares has a long tail, so this leaves it little say in the
// peak.
constexpr double kClearSigmas = 12;
// The peak's centre is taken from the trials above this share of its height, which averages over the steps
// that whole-bin delays make in the curve.
constexpr double kPeakShare = 0.75;
// The error is the scatter of the result when this many draws of noise are added. It is then known to 15%.
constexpr Index kNoiseDraws = 24;

// Profiles as [trial DM][bin], each as a running sum that starts at 0.
using TrialProfiles = std::vector<std::vector<double>>;

double trial_dm(const SubBands& burst, double trial) {
  return (trial / kTrialsEachWay - 1) * kReachWidths * burst.width * burst.dm_per_bin();
}

TrialProfiles profiles_of(const SubBands& burst) {
  const Range window = burst.around(kWidthsBeforePulse, kWidthsBeforePulse);
  const double scale = 1 / std::sqrt(burst.bands.size());
  TrialProfiles profiles;
  for (Index trial = 0; trial <= 2 * kTrialsEachWay; ++trial) {
    std::vector<double>& sums = profiles.emplace_back(window.size() + 1);
    const double dm = trial_dm(burst, static_cast<double>(trial));
    for (const SubBands::Band& band : burst.bands) {
      const Index start = window.begin + std::llround(band.late + dm * band.delay_per_dm);
      const Range bins = Range{0, window.size()}.within({-start, burst.bins - start});
      for (Index i = bins.begin; i < bins.end; ++i) sums[i + 1] += scale * band.values[start + i];
    }
    std::partial_sum(sums.begin(), sums.end(), sums.begin());
  }
  return profiles;
}

// The structure at each trial DM, of `profiles` plus `added` if that is given.
std::vector<double> structure_of(const TrialProfiles& profiles, Index scale,
                                 const TrialProfiles* added = nullptr) {
  std::vector<double> curve(profiles.size());
  for (std::size_t trial = 0; trial < profiles.size(); ++trial) {
    for (Index t = scale; t + scale < std::ssize(profiles[trial]); ++t) {
      const auto slope = [&](const std::vector<double>& sums) {
        return sums[t + scale] - 2 * sums[t] + sums[t - scale];
      };
      const double sum = slope(profiles[trial]) + (added != nullptr ? slope((*added)[trial]) : 0);
      curve[trial] += sum * sum / static_cast<double>(2 * scale);
    }
  }
  return curve;
}

// The centre of the curve's highest peak, in trials. `floor` is what noise gives.
double peak_of(const std::vector<double>& curve, double floor) {
  const Index top = std::ranges::max_element(curve) - curve.begin();
  const double level = std::lerp(floor, curve[top], kPeakShare);
  double weight = 0;
  double moment = 0;
  for (Index trial = 0; trial < std::ssize(curve); ++trial) {
    const double above = std::max(curve[trial] - level, 0.0);
    weight += above;
    moment += above * static_cast<double>(trial);
  }
  return weight > 0 ? moment / weight : static_cast<double>(top);
}

std::pair<double, double> mean_and_deviation(const std::vector<double>& values) {
  const auto count = static_cast<double>(values.size());
  const double mean = std::reduce(values.begin(), values.end()) / count;
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return {mean, std::sqrt(squares / (count - 1))};
}

std::vector<TrialProfiles> noise_like(SubBands burst) {
  Dice dice(1);
  std::vector<TrialProfiles> draws;
  for (Index draw = 0; draw < kNoiseDraws; ++draw) {
    for (SubBands::Band& band : burst.bands) {
      for (float& value : band.values) {
        const double radius = std::sqrt(-2 * std::log1p(-dice.share()));
        value = static_cast<float>(radius * std::cos(2 * std::numbers::pi * dice.share()));
      }
    }
    draws.push_back(profiles_of(burst));
  }
  return draws;
}

}  // namespace

StructureDm dm_of_most_structure(const DedispersedCutout& cutout, const PulseValues& pulse) {
  const SubBands burst(cutout, pulse, kStructureBands, kStructureWidthBins);
  const TrialProfiles profiles = profiles_of(burst);
  const std::vector<TrialProfiles> noise = noise_like(burst);
  for (Index scale = 1; static_cast<double>(scale) <= burst.width; scale += (scale + 1) / 2) {
    std::vector<double> of_noise;
    for (const TrialProfiles& draw : noise)
      std::ranges::copy(structure_of(draw, scale), back_inserter(of_noise));
    const auto [floor, sigma] = mean_and_deviation(of_noise);
    const std::vector<double> curve = structure_of(profiles, scale);
    if (std::ranges::max(curve) < floor + kClearSigmas * sigma) continue;

    std::vector<double> peaks(noise.size());
    std::ranges::transform(noise, peaks.begin(), [&, doubled = 2 * floor](const TrialProfiles& draw) {
      return peak_of(structure_of(profiles, scale, &draw), doubled);
    });
    // Delays are whole bins, so no DM is known better than a uniform error of one bin across the band.
    const double step = trial_dm(burst, 1) - trial_dm(burst, 0);
    return {cutout.header.reference_dm + trial_dm(burst, peak_of(curve, floor)),
            std::hypot(step * mean_and_deviation(peaks).second, burst.dm_per_bin() / std::sqrt(12)),
            static_cast<double>(scale) * burst.bin_s};
  }
  return {};
}

}  // namespace beamsift
