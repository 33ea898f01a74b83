#pragma once

#include <vector>

#include "pipeline/data/header.hpp"
#include "pipeline/data/settings.hpp"

namespace beamsift {

// Every channel that the masks touch, by rising frequency. Masks outside the band are left out.
inline std::vector<Range> masked_channels(const Header& header, const std::vector<Mask>& masks) {
  std::vector<Range> ranges;
  for (const Mask& mask : masks) {
    const auto channel = [&](double value) {
      const double at = mask.unit == Mask::Unit::mhz ? header.channel_at(value) : value;
      return std::llround(std::clamp(at, -1.0, static_cast<double>(header.channels)));
    };
    const Index from = channel(mask.from);
    const Index to = channel(mask.to);
    const Range range = Range{std::min(from, to), std::max(from, to) + 1}.within({0, header.channels});
    if (!range.empty()) ranges.push_back(header.reordered(range));
  }
  return ranges;
}

}  // namespace beamsift
