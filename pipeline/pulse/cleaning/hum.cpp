#include "pipeline/pulse/cleaning/hum.hpp"

#include <array>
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

// Selection spends its time on branches that cannot be predicted. So a few values first bracket the median,
// and one pass without branches leaves only those in the bracket.
float median_in(std::vector<float> values) {
  constexpr Index kProbes = 63;
  constexpr Index kBracket = 9;  // probes on each side: 2.3 standard deviations of the median's place
  const auto select = [](std::span<float> some, Index place) {
    std::ranges::nth_element(some, some.begin() + place);
    return some[place];
  };
  const Index middle = std::ssize(values) / 2;
  if (middle < 4 * kProbes) return select(values, middle);
  std::array<float, kProbes> probes{};
  for (Index i = 0; i < kProbes; ++i) probes[i] = values[i * std::ssize(values) / kProbes];
  const float low = select(probes, kProbes / 2 - kBracket);
  const float high = select(probes, kProbes / 2 + kBracket);
  std::vector<float> inside(values.size());
  Index below = 0;
  Index count = 0;
  for (const float value : values) {
    inside[count] = value;
    below += static_cast<Index>(value < low);
    count += static_cast<Index>(value <= high) - static_cast<Index>(value < low);
  }
  return Range{below, below + count}.contains(middle) ? select(std::span(inside).first(count), middle - below)
                                                      : select(values, middle);
}

// The frequencies of the steady tones in a series, in radians for each sample. `white` is the mean power that
// noise gives a bin of its transform.
std::vector<double> tone_frequencies(const std::vector<float>& series, double white) {
  // Noise passes this many times its mean power in one bin of 160,000.
  constexpr double kTonePower = 12;
  // A pulse or red noise raises many bins together, so a tone must also stand above the bins this near.
  constexpr Index kNearBins = 16;
  thread_local Eigen::FFT<float> transform({}, Eigen::FFT<float>::HalfSpectrum);
  std::vector<std::complex<float>> bins;
  transform.fwd(bins, series);
  std::vector<float> powers(bins.size());
  std::ranges::transform(bins, powers.begin(), [](std::complex<float> bin) { return std::norm(bin); });
  std::vector<double> frequencies;
  // Anything slower than one cycle in two slices is a swell (swells.hpp).
  for (Index bin = kSlices / 2; bin + 1 < std::ssize(bins); ++bin) {
    const float power = powers[bin];
    if (power < kTonePower * white || power <= std::max(powers[bin - 1], powers[bin + 1])) continue;
    // Their median is ln 2 times their mean in noise. Counting tells on which side of a value it lies.
    const Range near = Range{bin, bin + 1}.widened(kNearBins).within({1, std::ssize(bins)});
    const auto faint = static_cast<float>(power * std::numbers::ln2 / kTonePower);
    if (std::count_if(&powers[near.begin], powers.data() + near.end, [&](float other) { return other <= faint; }) <= near.size() / 2) continue;
    // Jacobsen's estimate of where a tone lies between the bins.
    const float offset =
        std::real((bins[bin - 1] - bins[bin + 1]) / (2.0F * bins[bin] - bins[bin - 1] - bins[bin + 1]));
    frequencies.push_back(2 * std::numbers::pi * (static_cast<double>(bin) + offset) /
                          static_cast<double>(series.size()));
  }
  return frequencies;
}

// Moves the best sine of that frequency from `series` to `tones`. `present` is 1 in the `count` spectra that
// have data, and 0 in the others.
void take_tone(double frequency, const std::vector<float>& present, Index count, std::vector<float>& series,
               std::vector<float>& tones) {
  // The sine is tabled over one slice of the shortest chunk, and turned from slice to slice.
  constexpr std::size_t kTabled = 32;
  std::array<float, kTabled> cosines{};
  std::array<float, kTabled> sines{};
  const std::complex<double> step = std::polar(1.0, frequency);
  std::complex<double> turn = 1;
  for (std::size_t i = 0; i < kTabled; ++i, turn *= step) {
    cosines[i] = static_cast<float>(turn.real());
    sines[i] = static_cast<float>(turn.imag());
  }
  std::array<float, kTabled> reals{};
  std::array<float, kTabled> imaginaries{};
  std::complex<double> phase = 1;
  for (std::size_t first = 0; first < series.size(); first += kTabled, phase *= turn) {
    const std::complex<float> own(phase);
    for (std::size_t i = 0; i < kTabled; ++i) {
      reals[i] += own.real() * series[first + i];
      imaginaries[i] += own.imag() * series[first + i];
    }
  }
  std::complex<double> sum = 0;
  for (std::size_t i = 0; i < kTabled; ++i)
    sum += std::conj(std::complex<double>(reals[i], imaginaries[i]) *
                     std::complex<double>(cosines[i], sines[i]));
  phase = 2.0 * sum / static_cast<double>(count);
  for (std::size_t first = 0; first < series.size(); first += kTabled, phase *= turn) {
    const std::complex<float> own(phase);
    for (std::size_t i = 0; i < kTabled; ++i) {
      const float value = present[first + i] * (own.real() * cosines[i] - own.imag() * sines[i]);
      series[first + i] -= value;
      tones[first + i] += value;
    }
  }
}

// The part of the levels that is steady tones. It is empty if there is none.
std::vector<float> tones_in(std::span<const BandLevel> levels) {
  // Sparks and bursts are clipped at this many times the median size of a level. A sine reaches 1.4 times its
  // own, and normal noise 5 times in one sample of 1,300.
  constexpr float kClip = 5;
  std::vector<float> sizes;
  sizes.reserve(levels.size());
  double white = 0;
  for (const auto& [level, error, mean] : levels) {
    if (std::isnan(level)) continue;
    sizes.push_back(std::abs(level));
    white += error * error;
  }
  const Index count = std::ssize(sizes);
  const float limit = kClip * median_in(std::move(sizes));
  std::vector<float> series(levels.size());
  std::vector<float> present(levels.size());
  for (std::size_t i = 0; i < levels.size(); ++i) {
    present[i] = std::isnan(levels[i].level) ? 0 : 1;
    series[i] = std::min(limit, std::max(-limit, zero_if_nan(levels[i].level)));
  }

  // A second round takes what the first left of a strong tone, or of one that wavers.
  std::vector<float> tones;
  for (int round = 0; round < 2; ++round) {
    for (const double frequency : tone_frequencies(series, white)) {
      tones.resize(series.size());
      take_tone(frequency, present, count, series, tones);
    }
    if (tones.empty()) break;
  }
  return tones;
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
                                  const std::function<std::span<BandLevel>()>& fetch) {
  // Tones are sought if this share of the spectra is lowish. Noise does that to one chunk of 512 in a
  // million.
  constexpr double kHumShare = 1.0 / 64;
  Outliers outliers(excursions);
  const std::span<BandLevel> levels = outliers.lowish > kHumShare ? fetch() : std::span<BandLevel>{};
  const std::vector<float> tones = levels.empty() ? std::vector<float>{} : tones_in(levels);
  if (!tones.empty()) {
    std::vector<Excursion> rest(tones.size());
    for (std::size_t i = 0; i < tones.size(); ++i)
      rest[i] = excursion_of({levels[i].level - tones[i], levels[i].error, levels[i].mean});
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
  for (std::size_t i = 0; i < tones.size(); ++i) levels[i].level = tones[i];
  return tones.empty() ? CommonMode::none : CommonMode::hum;
}

}  // namespace beamsift
