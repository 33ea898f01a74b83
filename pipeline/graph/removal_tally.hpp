#pragma once

// The account of what cleaning removed, for the observation's record. Its size, and the cost of adding to it,
// do not depend on how long or how busy the observation is.

#include <array>
#include <map>
#include <vector>

#include "pipeline/graph/block.hpp"

namespace beamsift {

// How many samples were removed along one axis, such as time. It counts in bins, which start one place wide
// and double whenever the counts would need more than kMostRuns runs of equal bins. So a little interference
// is placed exactly, and much of it coarsely. No sample is lost from the sum.
class AxisTally {
 public:
  // A judgement: enough points for a plot, and at most about 6 kB of a record.
  static constexpr std::size_t kMostRuns = 256;

  // Neighbouring bins that hold the same count.
  struct Run {
    Range places;
    Index samples = 0;  // in all of them together
  };

  // Counts `samples` at each of `places`.
  void add(Range places, Index samples);
  // The same for many ranges, which is far faster if they lie close together.
  void add(const std::vector<std::pair<Range, Index>>& counts);
  void add(const AxisTally& other);
  // The runs that hold any sample, in rising order. There are fewer than kMostRuns. Their ends are those of
  // bins, so they may reach past the places that were added.
  std::vector<Run> runs() const;

 private:
  // Makes each bin of `size` places hold `samples` more for every place from `place` on.
  void add_step(Index place, Index size, Index samples);
  void double_bins();

  Index bin_size_ = 1;
  std::map<Index, Index> changes_;  // by bin: its count less that of the bin before, where that is not 0
};

// What cleaning removed for one cause.
struct CauseTally {
  AxisTally channels;        // by rising frequency
  AxisTally spectra;         // of the observation
  std::vector<Index> beams;  // the samples of each beam, up to the last that has any; empty if none has
};

// What cleaning removed from one observation. A sample that was removed for two causes counts under both. It
// is not thread-safe.
struct RemovalTally {
  // `first` is the observation's spectrum from which the excisions count. Those of one cause must not
  // overlap (see without_overlaps()).
  void add(const std::vector<Excision>& excisions, Index first);
  void add(const RemovalTally& other);

  std::array<CauseTally, 2> causes;  // in the order of Excision::Cause
};

// Returns excisions that cover the same samples, but in which no two impulses of a beam overlap. Restless
// channels come as separate runs, and are passed on as they are.
std::vector<Excision> without_overlaps(std::vector<Excision> excisions);

}  // namespace beamsift
