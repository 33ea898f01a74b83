#pragma once

// A small piece of a cleaned chunk on the host, in which one bright box is examined.

#include <optional>
#include <vector>

#include "pipeline/pulse/dispersion.hpp"
#include "pipeline/pulse/fit/series.hpp"

namespace beamsift {

// Each row is the time series of some neighbouring channels. The rows adjoin, by rising frequency, and all
// cover the same spectra. A box is a Region whose `channels` count rows, and whose spectra are the chunk's.
class ChunkPatch {
 public:
  // The dispersion must outlive the patch.
  ChunkPatch(const Dispersion& dispersion, Range spectra) : dispersion_(dispersion), spectra_(spectra) {}

  // Adds a row above the others. `sample` gives its Series::Box in one spectrum. It must have a channel.
  template <class Sample>
  void add_row(Range channels, const Sample& sample) {
    rows_.push_back(channels);
    totals_.emplace_back();
    for (Index time = spectra_.begin; time < spectra_.end; ++time)
      totals_.push_back(totals_.back() + sample(time));
  }

  Range rows() const { return {0, std::ssize(rows_)}; }
  Range rows_in(Range channels) const;
  Range channels_of(Range rows) const { return {rows_[rows.begin].begin, rows_[rows.end - 1].end}; }

  // The sum of as much of a box as lies in the patch.
  Series::Box sum(Region box) const;
  // Moves a box to its best rows among `allowed`, and then to its best spectra nearby.
  Region refined(Region box, Range allowed) const;
  // Extends a box over the spectra and rows beside it that are still lit, and by one more spectrum at each
  // end.
  Region with_wings(Region box) const;

  // How much higher an S/N squared a sweep through the box has, upwards or downwards, than any box at the
  // same time. The sweep may go on beyond the box's rows.
  double sweep_gain(Region box) const;

  struct Delay {
    double spectra;  // across the whole band
    double error;
  };
  // The dispersion delay that the rows' mean arrival times show. It is empty if too few rows are lit.
  std::optional<Delay> delay(Region box) const;

 private:
  Series::Box sum(Index row, Range spectra) const;
  double share(Index row) const { return dispersion_.mean_share(rows_[row]); }
  double best_boxcar(Region box, Range rows, double delay) const;

  const Dispersion& dispersion_;
  Range spectra_;
  std::vector<Range> rows_;          // the channels of each
  std::vector<Series::Box> totals_;  // [row][spectrum + 1]: running totals
};

}  // namespace beamsift
