#include "pipeline/pulse/cleaning/hum.hpp"

#include <bit>
#include <complex>
#include <numbers>
#include <unsupported/Eigen/FFT>
#include <vector>

namespace beamsift {
namespace {

// The shares of a chunk's spectra whose level is far from the baseline.
struct Outliers {
  double lowish = 0;  // the low ones too
  double low = 0;
  double high = 0;

  explicit Outliers(std::span<const Excursion> excursions) {
    // One loop with plain counters, which the compiler vectorises.
    int absent = 0;
    int lows = 0;
    int lowishes = 0;
    int highs = 0;
    for (const Excursion excursion : excursions) {
      absent += excursion == Excursion::absent ? 1 : 0;
      lows += excursion == Excursion::low ? 1 : 0;
      lowishes += excursion == Excursion::lowish ? 1 : 0;
      highs += excursion == Excursion::high ? 1 : 0;
    }
    const double each = 1 / std::max(1.0, static_cast<double>(std::ssize(excursions) - absent));
    lowish = (lows + lowishes) * each;
    low = lows * each;
    high = highs * each;
  }
};

template <class T>
T median_in(std::vector<T> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

// The bins of a power spectrum that belong to tones. `white` is the mean power of noise in a bin.
std::vector<bool> tone_bins(const std::vector<float>& powers, double white) {
  // Anything slower than one cycle in two slices is a swell (swells.hpp).
  const Range bins{kSlices / 2, std::ssize(powers)};
  // Noise passes this many times its mean power in one bin of 160,000.
  constexpr double kTonePower = 12;
  // A pulse or red noise raises many bins together, so a tone must also stand above the bins this near.
  constexpr Index kNeighbours = 16;
  // A tone's skirts are taken down to this many times the noise, which 5% of bins pass by chance.
  constexpr double kSkirtPower = 3;
  std::vector<bool> tones(powers.size());
  for (Index bin = bins.begin; bin < bins.end; ++bin) {
    const Range near = Range{bin, bin + 1}.widened(kNeighbours).within({1, bins.end});
    if (powers[bin] < kTonePower * white ||
        powers[bin] * std::numbers::ln2 <
            kTonePower * median_in(std::vector(powers.begin() + near.begin, powers.begin() + near.end)))
      continue;
    // A tone between two bins leaks at most 1 / (2 d - 1)^2 of its peak into the bin that is d away.
    const Index reach = std::llround(0.5 + 0.5 * std::sqrt(powers[bin] / (kSkirtPower * white)));
    tones[bin] = true;
    for (const Index step : {-1, 1}) {
      for (Index i = bin + step; bins.contains(i) && std::abs(i - bin) <= reach; i += step) {
        if (powers[i] < kSkirtPower * white) break;
        tones[i] = true;
      }
    }
  }
  return tones;
}

// The part of the levels that is steady tones. It is empty if there is none.
std::vector<float> tones_in(std::span<const BandLevel> levels) {
  // Sparks and bursts are clipped at this many times the median size of a level. A sine reaches 1.4 times its
  // own, and normal noise 5 times in one sample of 1,300.
  constexpr float kClip = 5;
  std::vector<float> sizes;
  double white = 0;
  for (const auto& [level, error, mean] : levels) {
    if (std::isnan(level)) continue;
    sizes.push_back(std::abs(level));
    white += error * error;
  }
  const float limit = kClip * median_in(sizes);
  std::vector<float> series;
  for (const BandLevel& spectrum : levels)
    series.push_back(std::isnan(spectrum.level) ? 0 : std::clamp(spectrum.level, -limit, limit));

  thread_local Eigen::FFT<float> transform({}, Eigen::FFT<float>::HalfSpectrum);
  std::vector<std::complex<float>> bins;
  transform.fwd(bins, series);
  std::vector<float> powers(bins.size());
  std::ranges::transform(bins, powers.begin(), [](std::complex<float> bin) { return std::norm(bin); });
  const std::vector<bool> tones = tone_bins(powers, white);
  if (std::ranges::count(tones, true) == 0) return {};
  for (std::size_t bin = 0; bin < bins.size(); ++bin) bins[bin] *= tones[bin] ? 1.0F : 0.0F;
  transform.inv(series, bins);
  return series;
}

// Replaces each level with the band's mean, which is less noisy, and follows the channels in proportion even
// if they differ. Where a bright burst has raised the mean far above the level, the level stands.
void take_means(std::span<BandLevel> levels) {
  // In median distances from the usual excess, which makes five deviations of normal noise.
  constexpr float kFar = 7.5F;
  std::vector<float> excesses;
  for (const auto& [level, error, mean] : levels) {
    if (!std::isnan(level)) excesses.push_back(mean - level);
  }
  const float usual = median_in(excesses);
  for (float& excess : excesses) excess = std::abs(excess - usual);
  const float limit = usual + kFar * median_in(excesses);
  for (auto& [level, error, mean] : levels) level = mean - level > limit ? level + usual : mean;
}

}  // namespace

CommonMode CommonModeJudge::judge(std::span<const Excursion> excursions,
                                  const std::function<std::vector<BandLevel>&()>& fetch) {
  // Tones are sought if this share of the spectra is lowish. Noise does that to one chunk of 512 in a
  // million.
  constexpr double kHumShare = 1.0 / 64;
  Outliers outliers(excursions);
  const std::vector<float> tones = outliers.lowish > kHumShare ? tones_in(fetch()) : std::vector<float>{};
  if (!tones.empty()) {
    std::vector<Excursion> rest;
    for (const BandLevel& band : fetch())
      rest.push_back(excursion_of({band.level - tones[rest.size()], band.error, band.mean}));
    outliers = Outliers(rest);
  }

  // No burst is negative, so low spectra are always interference. A wide burst of low DM can make spectra
  // high, but not for long, nor chunk after chunk. So high spectra count only if they are many, or are often
  // so in this chunk and in two of the four before it. The three shares are judgements, not measurements.
  constexpr double kLowShare = 1.0 / 20;
  constexpr double kHighShare = 1.0 / 3;
  constexpr double kOftenHighShare = 1.0 / 12;
  const bool often_high = outliers.high > kOftenHighShare;
  const bool recurring = often_high && std::popcount(high_chunks_ & 0xfU) >= 2;
  high_chunks_ = high_chunks_ << 1 | (often_high ? 1U : 0U);
  if (outliers.low > kLowShare || outliers.high > kHighShare || recurring) {
    take_means(fetch());
    return CommonMode::whole;
  }
  for (std::size_t i = 0; i < tones.size(); ++i) fetch()[i].level = tones[i];
  return tones.empty() ? CommonMode::none : CommonMode::hum;
}

}  // namespace beamsift
