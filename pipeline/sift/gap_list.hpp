#pragma once

#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "pipeline/data/source.hpp"

namespace beamsift {

struct BeamGap {
  Index beam = 0;
  Gap gap;
};

// Collects what was not searched, piece by piece, and joins the pieces into few rectangles.
class GapList {
 public:
  void add(Index beam, const Gap& gap);

  bool empty() const { return runs_.empty(); }
  std::vector<BeamGap> joined() const;
  // How many of `spectra` have a gap, and how many have nothing else. `samples` counts one spectrum
  // over all beams.
  Index spectra_touched(Range spectra) const { return spectra_lost(spectra, 1); }
  Index spectra_lost(Range spectra, Index samples) const;

 private:
  // Runs of spectra, for each beam, reason and range of channels.
  std::map<std::tuple<Index, std::string, Index, Index>, std::vector<Range>> runs_;
};

}  // namespace beamsift
