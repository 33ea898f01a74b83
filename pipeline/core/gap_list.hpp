#pragma once

// The account of which samples were not searched and why, for the observation's record.

#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "pipeline/core/source.hpp"

namespace beamsift {

// As the beam of a gap, means that every beam has the gap.
constexpr Index kAllBeams = -1;

// Starts the reason of a gap whose samples were searched, but with only some of the data that go into them.
constexpr std::string_view kInPart = "in part, ";

struct BeamGap {
  Index beam = 0;
  Gap gap;
};

// Joins the ranges that overlap or touch, and returns them in rising order. None of them may be empty.
std::vector<Range> united(std::vector<Range> ranges);

// Collects gaps piece by piece, and joins adjoining pieces of the same beam and reason into few rectangles.
// It is not thread-safe.
class GapList {
 public:
  // Bounds the list's memory, for a stream that may run for days. After `most` separate pieces, the list
  // keeps only the rectangle that encloses all further pieces of a beam and reason. Gaps of kAllBeams are
  // always kept exactly.
  explicit GapList(Index most) : room_(most) {}
  GapList() = default;

  void add(Index beam, const Gap& gap);
  void add(const GapList& other);

  bool empty() const { return runs_.empty(); }
  // The joined gaps, and then the enclosing rectangles, whose reasons begin with "in places, ".
  std::vector<BeamGap> joined() const;
  // How many of `spectra` have a gap in any beam, or lie in an enclosing rectangle.
  Index spectra_touched(Range spectra) const;
  // How many of `spectra` are known to lack all their samples. `samples` is the channels times the beams.
  Index spectra_lost(Range spectra, Index samples) const;

 private:
  // The joined gaps, without the enclosing rectangles.
  std::vector<BeamGap> listed() const;
  void enclose(Index beam, const Gap& gap);

  Index room_ = kOpenEnded;  // how many more separate pieces are kept exactly
  // The enclosing rectangle for each beam and reason.
  std::map<std::pair<Index, std::string>, Region> scattered_;
  // Runs of spectra, for each beam, reason and range of channels.
  std::map<std::tuple<Index, std::string, Index, Index>, std::vector<Range>> runs_;
};

}  // namespace beamsift
