#pragma once

// A spliced band has holes. The search sees one even grid of channels, of which an input stores only those
// outside the header's `absent_channels`.

#include <span>
#include <string>
#include <vector>

#include "pipeline/core/source.hpp"

namespace beamsift {

// Holes may make the grid at most this many times wider than what is stored, since they are searched too.
constexpr Index kMostGridPerStored = 16;

// Sets the band from the frequency of each stored channel, which is known to `rounding_mhz`. Returns a
// caution if a stretch of channels had to be moved onto the grid, and otherwise nothing. Throws InputError
// unless the channels are in order and, between the holes, evenly spaced.
std::string lay_out_band(Header& header, std::span<const double> mhz, double rounding_mhz);

Index stored_channels(const Header& header);

// The place on the grid of the input's own channel of that number.
double grid_channel(const Header& header, double stored);

// Channels that are neighbours both on the grid and in the input.
struct ChannelRun {
  Range grid;
  Range stored;
};
// Those of the grid's `channels` that the input has.
std::vector<ChannelRun> stored_runs(const Header& header, Range channels);

// Sets the holes of `region` in `out` to zero. The searches mask them.
void blank_absent_channels(const Header& header, Region region, Rows out);

}  // namespace beamsift
