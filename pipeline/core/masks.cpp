#include "pipeline/core/masks.hpp"

#include <fmt/core.h>

#include "pipeline/core/spliced.hpp"

namespace beamsift {

std::vector<Range> masked_channels(const Header& header, const std::vector<Mask>& masks) {
  std::vector<Range> ranges;
  for (const Mask& mask : masks) {
    const auto channel = [&](double value) {
      const double at = mask.unit == Mask::Unit::mhz ? header.channel_at(value) : grid_channel(header, value);
      return std::llround(std::clamp(at, -1.0, static_cast<double>(header.channels)));
    };
    const Index from = channel(mask.from);
    const Index to = channel(mask.to);
    const Range range = Range{std::min(from, to), std::max(from, to) + 1}.within({0, header.channels});
    if (!range.empty()) ranges.push_back(header.reordered(range));
  }
  for (const Range& hole : header.absent_channels) ranges.push_back(header.reordered(hole));
  return ranges;
}

std::vector<std::string> cautions_about(const std::vector<Mask>& masks, const Header& header) {
  // One list of masks may serve all the receivers of a telescope. A wrong unit is off by 1,000 or more.
  constexpr double kFar = 200;
  const double middle_mhz = header.frequency_mhz(0.5 * static_cast<double>(header.channels));
  const Bounds band{header.frequency_mhz(header.reordered(-0.5)),
                    header.frequency_mhz(header.reordered(static_cast<double>(header.channels) - 0.5))};
  const auto is_this_band = [&](Bounds other) {
    return std::max(std::abs(other.low - band.low), std::abs(other.high - band.high)) <
           0.5 * std::abs(header.channel_step_mhz);
  };
  std::vector<std::string> cautions;
  for (const Mask& mask : masks) {
    const auto [low, high] = std::minmax(mask.from, mask.to);
    const bool in_mhz = mask.unit == Mask::Unit::mhz;
    if (mask.band_mhz && !is_this_band(*mask.band_mhz)) {
      cautions.push_back(fmt::format(
          "a mask file was made for {:.7g} to {:.7g} MHz, but its band is {:.7g} to {:.7g} MHz; the mask is "
          "applied by frequency",
          mask.band_mhz->low, mask.band_mhz->high, band.low, band.high));
    } else if (in_mhz && (low > kFar * middle_mhz || kFar * high < middle_mhz)) {
      cautions.push_back(
          fmt::format("the mask of {} to {} MHz is far from its band at {:.6g} MHz; is it in MHz?", low, high,
                      middle_mhz));
    } else if (!in_mhz && low >= static_cast<double>(stored_channels(header))) {
      cautions.push_back(fmt::format("the mask of channels {} to {} is beyond its {} channels", low, high,
                                     stored_channels(header)));
    }
  }
  cautions.erase(std::unique(cautions.begin(), cautions.end()), cautions.end());
  // A mask file may have thousands.
  if (constexpr std::size_t kMostNamed = 3; cautions.size() > kMostNamed) {
    cautions[kMostNamed] = fmt::format("{} more mask(s) do not suit its band", cautions.size() - kMostNamed);
    cautions.resize(kMostNamed + 1);
  }
  return cautions;
}

}  // namespace beamsift
