#pragma once

#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "pipeline/core/source.hpp"

namespace beamsift {

constexpr Index kAllBeams = -1;

struct BeamGap {
  Index beam = 0;
  Gap gap;
};

// Collects what was not searched, piece by piece, and joins the pieces into few rectangles.
class GapList {
 public:
  // Past `most` pieces, each beam keeps for each reason only the rectangle around the rest.
  explicit GapList(Index most) : room_(most) {}
  GapList() = default;

  void add(Index beam, const Gap& gap);
  void add(const GapList& other);

  bool empty() const { return runs_.empty(); }
  std::vector<BeamGap> joined() const;
  // How many of `spectra` have a gap or lie in such a rectangle, and how many are known to have nothing
  // else. `samples` counts one spectrum over all beams.
  Index spectra_touched(Range spectra) const;
  Index spectra_lost(Range spectra, Index samples) const;

 private:
  std::vector<BeamGap> listed() const;
  void enclose(Index beam, const Gap& gap);

  Index room_ = kOpenEnded;
  std::map<std::pair<Index, std::string>, Region> scattered_;
  // Runs of spectra, for each beam, reason and range of channels.
  std::map<std::tuple<Index, std::string, Index, Index>, std::vector<Range>> runs_;
};

}  // namespace beamsift
