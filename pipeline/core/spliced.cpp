#include "pipeline/core/spliced.hpp"

#include <fmt/core.h>

#include "pipeline/core/errors.hpp"

namespace beamsift {
namespace {

// A channel may lie this share of a step from its place on the grid without a caution. The value is a
// judgement.
constexpr double kChannelSlack = 0.1;

// Splits the stored channels wherever the step in frequency exceeds the median step by more than the slack
// and rounding of two channels can explain.
std::vector<Range> unbroken_stretches(std::span<const double> mhz, double rounding_mhz) {
  std::vector<double> steps(mhz.size() - 1);
  for (std::size_t i = 0; i < steps.size(); ++i) steps[i] = std::abs(mhz[i + 1] - mhz[i]);
  std::vector<double> sorted = steps;
  const auto median = sorted.begin() + (std::ssize(sorted) - 1) / 2;
  std::ranges::nth_element(sorted, median);
  std::vector<Range> stretches{{0, 1}};
  for (Index channel = 1; channel < std::ssize(mhz); ++channel) {
    if (steps[channel - 1] > (1 + 2 * kChannelSlack) * *median + 2 * rounding_mhz)
      stretches.push_back({channel, channel});
    ++stretches.back().end;
  }
  return stretches;
}

}  // namespace

std::string lay_out_band(Header& header, std::span<const double> mhz, double rounding_mhz) {
  if (mhz.size() < 2) throw InputError("it has one channel, so it is a time series and no filterbank");
  const auto refuse = [](Index channel) {
    throw InputError(fmt::format("its channel table is not evenly spaced, at channel {}", channel));
  };
  for (Index channel = 0; channel < std::ssize(mhz); ++channel) {
    if (!std::isfinite(mhz[channel])) refuse(channel);
  }
  const std::vector<Range> stretches = unbroken_stretches(mhz, rounding_mhz);
  double covered_mhz = 0;
  for (const Range& stretch : stretches) covered_mhz += mhz[stretch.end - 1] - mhz[stretch.begin];
  const double step_mhz = covered_mhz / static_cast<double>(mhz.size() - stretches.size());
  header.first_channel_mhz = mhz.front();
  header.channel_step_mhz = step_mhz;
  header.channels = 0;

  const double tolerance_mhz = rounding_mhz + kChannelSlack * std::abs(step_mhz);
  double moved_mhz = 0;
  for (const Range& stretch : stretches) {
    const double first_mhz = mhz[stretch.begin];
    const double place = stretch.begin == 0 ? 0 : std::round(header.channel_at(first_mhz));
    if (!(place >= static_cast<double>(header.channels))) refuse(stretch.begin);
    if (place > static_cast<double>(kMostGridPerStored * std::ssize(mhz))) {
      throw InputError(fmt::format(
          "the holes in its channel table are past the limit of {} times its channels", kMostGridPerStored));
    }
    for (Index channel = stretch.begin; channel < stretch.end; ++channel) {
      const double expected_mhz = first_mhz + static_cast<double>(channel - stretch.begin) * step_mhz;
      if (std::abs(mhz[channel] - expected_mhz) > tolerance_mhz) refuse(channel);
    }
    moved_mhz = std::max(moved_mhz, std::abs(first_mhz - header.frequency_mhz(place)));
    const Range hole{header.channels, static_cast<Index>(place)};
    if (!hole.empty()) header.absent_channels.push_back(hole);
    header.channels = hole.end + stretch.size();
  }
  if (moved_mhz <= tolerance_mhz) return {};
  return fmt::format(
      "the parts of its channel table are not on one grid, so some are moved by {:.2g} of a channel",
      moved_mhz / std::abs(step_mhz));
}

Index stored_channels(const Header& header) {
  Index stored = header.channels;
  for (const Range& hole : header.absent_channels) stored -= hole.size();
  return stored;
}

double grid_channel(const Header& header, double stored) {
  for (const Range& hole : header.absent_channels) {
    if (stored >= static_cast<double>(hole.begin)) stored += static_cast<double>(hole.size());
  }
  return stored;
}

std::vector<ChannelRun> stored_runs(const Header& header, Range channels) {
  std::vector<ChannelRun> runs;
  Index begin = 0;
  Index skipped = 0;
  const auto add_until = [&](Index end) {
    const Range grid = channels.within({begin, end});
    if (!grid.empty()) runs.push_back({grid, grid.shifted(-skipped)});
  };
  for (const Range& hole : header.absent_channels) {
    add_until(hole.begin);
    begin = hole.end;
    skipped += hole.size();
  }
  add_until(header.channels);
  return runs;
}

void blank_absent_channels(const Header& header, Region region, Rows out) {
  for (const Range& hole : header.absent_channels) {
    const Range bytes =
        hole.within(region.channels).shifted(-region.channels.begin).scaled(sample_bytes(header.sample_type));
    for (Index row = 0; row < region.spectra.size() && !bytes.empty(); ++row)
      std::fill_n(out[row] + bytes.begin, bytes.size(), std::byte{});
  }
}

}  // namespace beamsift
