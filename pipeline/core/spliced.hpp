#pragma once

// A spliced band is made of several stretches of channels with holes between them. The search sees one even
// grid of channels. An input stores only the channels outside the holes, which are the header's
// `absent_channels`. These functions convert between the grid's channel numbers and the stored ones.

#include <span>
#include <string>
#include <vector>

#include "pipeline/core/source.hpp"

namespace beamsift {

// The grid may have at most this many times the stored channels, since holes cost the search as much time and
// memory as data do. The value is a judgement.
constexpr Index kMostGridPerStored = 16;

// Sets the header's band from `mhz`, the centre of each stored channel, which is known to `rounding_mhz`.
// Returns a caution for the user if a stretch had to be moved onto the grid, and otherwise an empty string.
// Throws InputError unless the channels are in order and, between the holes, evenly spaced.
std::string lay_out_band(Header& header, std::span<const double> mhz, double rounding_mhz);

// The number of channels outside the holes.
Index stored_channels(const Header& header);

// The grid's number for the channel that the input stores as number `stored`.
double grid_channel(const Header& header, double stored);

// Channels with no hole between them, in both numberings.
struct ChannelRun {
  Range grid;
  Range stored;
};
// The parts of the grid's `channels` that the input stores, in order.
std::vector<ChannelRun> stored_runs(const Header& header, Range channels);

// Writes zeros to `out`, which holds `region`, wherever the band has a hole. The searches mask those
// channels.
void blank_absent_channels(const Header& header, Region region, Rows out);

}  // namespace beamsift
