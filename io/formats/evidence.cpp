#include "io/formats/evidence.hpp"

#include <array>
#include <cmath>
#include <numeric>

namespace beamsift::io {
namespace {

constexpr Index kClearRatio = 2;

double median_of(std::vector<double> values) {
  std::erase_if(values, [](double value) { return !std::isfinite(value); });
  if (values.empty()) return NAN;
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

// Each channel's mean, and the variance of its noise. That comes from the steps between spectra, so that slow
// changes of gain do not count.
struct ChannelLevels {
  explicit ChannelLevels(const Probe& probe) : means(probe.channels), variances(probe.channels) {
    const auto rows = static_cast<double>(probe.rows());
    for (Index row = 0; row < probe.rows(); ++row) {
      const float* samples = &probe.samples[row * probe.channels];
      const float* before = row > 0 ? samples - probe.channels : samples;
      for (Index channel = 0; channel < probe.channels; ++channel) {
        const double step = samples[channel] - before[channel];
        means[channel] += samples[channel] / rows;
        variances[channel] += step * step / (2 * (rows - 1));
      }
    }
  }

  std::vector<double> means;
  std::vector<double> variances;
};

// The squares of the bandpass's second differences, each with the noise of one added. They are logarithms, so
// that a few channels of interference count for little.
std::vector<double> bends_of(std::span<const Probe> reading, double noise) {
  std::vector<double> bends;
  for (const Probe& probe : reading) {
    const std::vector<double> means = ChannelLevels(probe).means;
    for (std::size_t i = 2; i < means.size(); ++i)
      bends.push_back(std::log(std::pow(means[i] - 2 * means[i - 1] + means[i - 2], 2) + noise));
  }
  return bends;
}

}  // namespace

std::optional<bool> looks_signed(const Probe& as_unsigned, Index bits) {
  const Index values = Index{1} << bits;
  // Samples just below and just above each type's wrap: 0 for unsigned, and the middle for signed. The two
  // values next to it are left out, since clipped samples pile up there.
  constexpr Index kRangePerReach = 32;
  const Index reach = std::max<Index>(values / kRangePerReach, 1);
  std::array<std::array<Index, 2>, 2> near{};
  for (const float sample : as_unsigned.samples) {
    for (const int wrap : {0, 1}) {
      const Index above = (static_cast<Index>(sample) - wrap * values / 2) & (values - 1);
      const Index below = values - 1 - above;
      near[wrap][0] += below >= 1 && below <= reach ? 1 : 0;
      near[wrap][1] += above >= 1 && above <= reach ? 1 : 0;
    }
  }
  const Index across_zero = std::ranges::min(near[0]);
  const Index across_middle = std::ranges::min(near[1]);
  // Bright signals put a few samples anywhere, and about as many at either place.
  constexpr Index kChanceSamples = 10;
  if (across_zero > kClearRatio * across_middle + kChanceSamples) return true;
  if (across_middle > kClearRatio * across_zero + kChanceSamples) return false;
  return std::nullopt;
}

bool looks_swapped(const Probe& as_unsigned) {
  // Steps are taken modulo 2^16, so that the sign does not matter.
  const auto roughness = [&](int rotation) {
    double sum = 0;
    std::uint16_t before = 0;
    for (const float sample : as_unsigned.samples) {
      const auto word = static_cast<unsigned>(sample);
      const auto value = static_cast<std::uint16_t>(word << rotation | word >> (16 - rotation));
      sum += std::abs(static_cast<std::int16_t>(value - before));
      before = value;
    }
    return sum;
  };
  // Eight bits in the higher byte are smoother exchanged too, and lose nothing as they are.
  const auto has_low_byte = [](float sample) { return (static_cast<unsigned>(sample) & 0xff) != 0; };
  return kClearRatio * roughness(8) < roughness(0) && std::ranges::any_of(as_unsigned.samples, has_low_byte);
}

bool look_like_floats(const Probe& probe) {
  // Integers below 2^28 read as floats under 2^-95, which is under a thousandth of a jansky in SI units.
  constexpr double kLeastExponent = -95;
  // Of random bytes, a tenth are within this many powers of two of their median.
  constexpr double kExponentSpread = 12;
  std::vector<double> exponents;
  for (const float sample : probe.samples) {
    if (sample != 0 && std::isfinite(sample)) exponents.push_back(std::ilogb(sample));
  }
  const double usual = median_of(exponents);
  const auto near = [&](double exponent) { return std::abs(exponent - usual) <= kExponentSpread; };
  return exponents.empty() ||
         (usual >= kLeastExponent && 2 * std::ranges::count_if(exponents, near) > std::ssize(exponents));
}

double smoother_by(std::span<const Probe> reading, std::span<const Probe> other) {
  const Probe& first = reading.front();
  const auto unread = [](const Probe& probe) { return probe.rows() < 2; };
  if (std::ranges::any_of(reading, unread) || std::ranges::any_of(other, unread)) return 0;
  const std::vector<double> variances = ChannelLevels(first).variances;
  const double noise = 6 * std::reduce(variances.begin(), variances.end()) /
                       static_cast<double>(first.channels * first.rows());
  const std::vector<double> own = bends_of(reading, noise);
  const std::vector<double> others = bends_of(other, noise);
  // Reversing the samples of a byte only moves the bends within it, so whole bytes' bends are compared.
  constexpr std::size_t kGroup = 8;
  // What a group's gain varies by in a bandpass of random levels. It counts as two groups, so that a few
  // which happen to agree decide nothing.
  constexpr double kRaggedVariance = 30;
  std::vector<double> gains(ceil_div(std::ssize(own), kGroup));
  for (std::size_t i = 0; i < own.size(); ++i) gains[i / kGroup] += others[i] - own[i];
  const auto groups = static_cast<double>(gains.size());
  const double mean = std::reduce(gains.begin(), gains.end()) / groups;
  double scatter = 2 * kRaggedVariance;
  for (const double gain : gains) scatter += (gain - mean) * (gain - mean);
  const double sigmas = mean / std::sqrt(scatter / (groups + 1) / groups);
  return std::isfinite(sigmas) ? sigmas : 0;
}

// Noise is in proportion to a feed's power, so two powers have the same ratio of levels as of noise. I and Q
// have the same noise, and Q's level is only the feeds' difference. The last two products are near zero
// either way.
StokesEvidence looks_like_stokes(std::span<const Probe> products) {
  // Working feeds differ by less than 10 dB, so a lower ratio of levels is Q over I. The same goes for a Q
  // above 0.7 of I, which would need 7.5 dB.
  constexpr double kLeastFeedRatio = 0.1;
  constexpr double kMostQOverI = 0.7;
  constexpr double kLeastLevelSigmas = 0.5;
  constexpr double kMostOffsetShare = 0.5;
  const std::vector<ChannelLevels> levels(products.begin(), products.end());
  const auto typical = [&](const auto& of_channel) {
    std::vector<double> values(products.front().channels);
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = of_channel(i);
    return median_of(values);
  };
  const auto level = [&](int product, std::size_t i) {
    return levels[product].means[i] - 0.5 * (levels[2].means[i] + levels[3].means[i]);
  };
  const auto in_sigmas = [&](double value, std::size_t i) {
    return value / std::sqrt(levels[0].variances[i]);
  };
  const double first_sigmas = typical([&](std::size_t i) { return in_sigmas(level(0, i), i); });
  const double offset_sigmas =
      typical([&](std::size_t i) { return in_sigmas(levels[0].means[i] - level(0, i), i); });
  const double level_ratio = typical([&](std::size_t i) { return level(1, i) / level(0, i); });
  const double noise_ratio =
      std::sqrt(typical([&](std::size_t i) { return levels[1].variances[i] / levels[0].variances[i]; }));
  // Detected power is at least its own deviation, unless its level was taken off.
  if (!(std::abs(first_sigmas) > kLeastLevelSigmas))
    return {std::ranges::any_of(products[1].samples, [](float sample) { return sample < 0; }), false};
  // An offset of the last two may be the others' too, or not. All that shows is a second product that shares
  // it.
  if (!(std::abs(offset_sigmas) < kMostOffsetShare * first_sigmas))
    return {std::abs(level_ratio) < kLeastFeedRatio, false};
  if (level_ratio < kLeastFeedRatio || level_ratio > kMostQOverI)
    return {level_ratio < kLeastFeedRatio, true};
  return {std::abs(noise_ratio - 1) < std::abs(noise_ratio - level_ratio), true};
}

}  // namespace beamsift::io
