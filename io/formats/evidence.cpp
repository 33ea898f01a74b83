#include "io/formats/evidence.hpp"

#include <array>
#include <cmath>
#include <numeric>

namespace beamsift::io {
namespace {

// Of two readings of integers, one wins only if its evidence is this many times the other's. The value is a
// judgement: a higher one leaves more files to the format's convention.
constexpr Index kClearRatio = 2;

// The median of the finite values, or NaN if there is none.
double median_of(std::vector<double> values) {
  std::erase_if(values, [](double value) { return !std::isfinite(value); });
  if (values.empty()) return NAN;
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

// Each channel's mean, and the variance of its noise. The variance is half the mean square of the steps
// between spectra, so that slow changes of gain do not count.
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

// How sharply the bandpass bends at each channel: log(second difference^2 + noise), where `noise` is the
// variance that noise alone gives a second difference. The logarithm makes a few channels of interference
// count for little.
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
  // Each type wraps round at one value: unsigned at 0, and signed in the middle of the unsigned range.
  // Samples are counted within this part of the range on either side of each wrap, as near[wrap][side]. The
  // value is a judgement. The two values right at a wrap are left out, since clipped samples pile up there.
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
  // Bright signals put a few samples anywhere, and about as many at either wrap. This many more prove
  // nothing. The value is a judgement.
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
  // Samples that use only their high byte are also smoother when exchanged. They lose nothing as they are, so
  // they are left alone.
  const auto has_low_byte = [](float sample) { return (static_cast<unsigned>(sample) & 0xff) != 0; };
  return kClearRatio * roughness(8) < roughness(0) && std::ranges::any_of(as_unsigned.samples, has_low_byte);
}

bool look_like_floats(const Probe& probe) {
  // Integers below 2^28 read as floats under 2^-95. As a flux density in SI units that would be under 3 mJy,
  // so real data are taken to lie above it.
  constexpr double kLeastExponent = -95;
  // Half of the samples must lie within this many powers of two of their median. Random bytes have 256
  // exponents, so only a tenth of them do.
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
  // A second difference has the weights 1, -2 and 1, and so 6 times the variance of one channel's mean.
  const double noise = 6 * std::reduce(variances.begin(), variances.end()) /
                       static_cast<double>(first.channels * first.rows());
  const std::vector<double> own = bends_of(reading, noise);
  const std::vector<double> others = bends_of(other, noise);
  // Reversing the samples of a byte only moves the bends about within that byte. So bends are compared in
  // groups of 8 channels, which are whole bytes at any depth. A group's gain is how much less it bends in
  // `reading`.
  constexpr std::size_t kGroup = 8;
  // The variance of a group's gain in a bandpass of random levels. It enters the scatter with the weight of
  // two groups, so that a few groups that happen to agree decide nothing. No measurement of the value is on
  // record. tests/cli/test_reading.py checks that 60 flat or ragged bandpasses keep their order.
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

// A feed's noise is in proportion to its power, so the powers of two feeds have the same ratio of noise as of
// level. I and Q have the same noise, while Q's level is only the difference between the feeds. The last two
// products are near zero in both cases, so their mean is taken as an offset that the recorder added.
StokesEvidence looks_like_stokes(std::span<const Probe> products) {
  // Working feeds are taken to differ by less than 10 dB, so a lower ratio of the first two levels is Q over
  // I.
  constexpr double kLeastFeedRatio = 0.1;
  // A Q above 0.7 of I would need feeds that differ by 7.5 dB, so a higher ratio is that of two feeds.
  // Between the two limits, the ratio of noise decides.
  constexpr double kMostQOverI = 0.7;
  // Detected power is at least its own standard deviation. A level under half of that has been subtracted.
  constexpr double kLeastLevelSigmas = 0.5;
  // An offset above this share of the first product's level makes the ratio of levels doubtful. The value is
  // a judgement.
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
  // With the levels subtracted, the only hint left is that Q may be negative.
  if (!(std::abs(first_sigmas) > kLeastLevelSigmas))
    return {std::ranges::any_of(products[1].samples, [](float sample) { return sample < 0; }), false};
  // The first two products may or may not share the offset. If the second lies right at it, that one is
  // likely Q.
  if (!(std::abs(offset_sigmas) < kMostOffsetShare * first_sigmas))
    return {std::abs(level_ratio) < kLeastFeedRatio, false};
  if (level_ratio < kLeastFeedRatio || level_ratio > kMostQOverI)
    return {level_ratio < kLeastFeedRatio, true};
  return {std::abs(noise_ratio - 1) < std::abs(noise_ratio - level_ratio), true};
}

}  // namespace beamsift::io
