#pragma once

// Reads the files of --mask-file. docs/masks.md describes both formats.

#include <filesystem>
#include <string_view>
#include <vector>

#include "pipeline/core/settings.hpp"

namespace beamsift::config {

// Appends the masks of a list of channels, or of a .mask of PRESTO's rfifind; the content tells which. They
// are separate runs in rising order, so files that name the same channels give the same observation. Throws
// UsageError, with the path and the cause, or std::system_error for a failure to read that may pass.
void add_mask_file(const std::filesystem::path& file, std::vector<Mask>& masks);

// Returns the channels that a text lists, in its order. Throws UsageError, with the line, for all that could
// be meant in another way, such as two columns of numbers.
std::vector<Range> parse_channel_list(std::string_view text);

// What an rfifind .mask says. Its channels count up from the lowest frequency, whatever the data's order.
struct RfifindMask {
  double lowest_mhz = 0;  // the centre of channel 0
  double step_mhz = 0;
  Index channels = 0;
  std::vector<Range> always;  // the channels that it masks in every interval
  Index intervals = 0;
  Index intervals_with_more = 0;  // those in which it masks further channels
};
// Throws UsageError with the cause.
RfifindMask parse_rfifind_mask(std::string_view bytes);

}  // namespace beamsift::config
