#pragma once

// Remembers which samples a search has lately left out, to give each candidate its `flagged_channels`.

#include <deque>
#include <vector>

#include "pipeline/core/range.hpp"

namespace beamsift {

// The rectangles that cleaning removed or found empty in each beam. Spectra count from the start of the
// unbroken stretch of data, and channels by rising frequency. It is not thread-safe.
class RecentBlanks {
 public:
  // Bounds the memory to half a mebibyte a beam. When a beam has this many rectangles, the shorter half is
  // forgotten, since those count least towards any channel's share. It is a judgement: it holds about a
  // minute of 300 rectangles a second.
  static constexpr std::size_t kMostPerBeam = 16384;

  explicit RecentBlanks(Index channels) : channels_(channels) {}

  // A beam's rectangles should come roughly in order of time. Where they overlap, samples count twice.
  void add(Index beam, const Region& region);
  // Lets go of rectangles that end before that spectrum.
  void forget_before(Index spectrum);

  // The runs of channels that were left out for a notable share of `spectra`, in rising order. `band` is the
  // signal's own channels: those that were left out only at times are listed only if half of it remains.
  std::vector<Range> flagged_channels(Index beam, Range spectra, Range band) const;

 private:
  Index channels_;
  std::vector<std::deque<Region>> beams_;
};

}  // namespace beamsift
