#include "config/mask_file.hpp"

#include <spdlog/spdlog.h>

#include "config/node.hpp"
#include "pipeline/core/errors.hpp"
#include "pipeline/core/gap_list.hpp"

namespace beamsift::config {
namespace {

// An rfifind mask takes 4 bytes for each channel and interval that it flags. This has room for all of 4,096
// channels in 16,384 intervals, and keeps a data file that is given by mistake from being read whole.
constexpr Index kMostMaskFileMib = 256;
// Each run takes about 30 bytes in the note of a running observation, which must stay under 1 MiB.
constexpr std::size_t kMostMaskRuns = 10000;

// The masks are in MHz, so they suit a band in either order, and data with other channels than rfifind saw.
std::vector<Mask> masks_of(const RfifindMask& mask) {
  // From the centre of a channel. It stops short of the edge by the tenth of a channel by which two headers
  // of one band may differ, so that the neighbour is not touched.
  constexpr double kReach = 0.4;
  const auto mhz = [&](Index channel, double offset) {
    return mask.lowest_mhz + (static_cast<double>(channel) + offset) * mask.step_mhz;
  };
  const Bounds band{mhz(0, -0.5), mhz(mask.channels, -0.5)};
  std::vector<Mask> masks;
  for (const Range& run : united(mask.always))
    masks.push_back({Mask::Unit::mhz, mhz(run.begin, -kReach), mhz(run.end - 1, kReach), band});
  return masks;
}

std::vector<Mask> masks_in(const std::filesystem::path& file, std::string_view content) {
  // Text has no zero byte, and the counts in an rfifind mask always do.
  if (content.find('\0') != std::string_view::npos) {
    const RfifindMask mask = parse_rfifind_mask(content);
    if (mask.intervals_with_more > 0) {
      spdlog::warn(
          "{}: only the channels that it masks throughout are left out; what more it masks in {} of "
          "its {} intervals is left to the search's own cleaning",
          file.string(), mask.intervals_with_more, mask.intervals);
    }
    return masks_of(mask);
  }
  std::vector<Mask> masks;
  for (const Range& run : united(parse_channel_list(content)))
    masks.push_back({Mask::Unit::channels, static_cast<double>(run.begin), static_cast<double>(run.end - 1)});
  return masks;
}

}  // namespace

void add_mask_file(const std::filesystem::path& file, std::vector<Mask>& masks) {
  const std::string content = read_whole(file, kMostMaskFileMib, "a mask file");
  try {
    const std::vector<Mask> own = masks_in(file, content);
    if (own.empty()) spdlog::warn("{}: it masks no channel", file.string());
    masks.insert(masks.end(), own.begin(), own.end());
    if (masks.size() > kMostMaskRuns)
      throw UsageError(
          fmt::format("it brings the masks past the limit of {} separate ranges", kMostMaskRuns));
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("{}: {}", file.string(), error.what()));
  }
}

}  // namespace beamsift::config
