#pragma once

// What passes between the stages of the graph: blocks of samples, and what a stage has to say about them.

#include <memory>
#include <vector>

#include "pipeline/beams/cancel_report.hpp"
#include "pipeline/buffer/multibeam_buffer.hpp"
#include "pipeline/core/stopwatch.hpp"
#include "pipeline/core/stream.hpp"

namespace beamsift {

// Where the heaps of a block's pages lie.
struct HeapPlaces {
  Region region;              // what the pages hold, as the stream counts it
  Index first_wanted = 0;     // the channel that the tile's rows start at
  std::vector<Index> starts;  // each beam's Stream::Delivery::heap_starts
};

// Some beams, one window and one tile: what is calibrated at a time.
struct Block {
  Index tile = 0;
  Index window = 0;
  Range spectra;
  Range beams;          // as places in the buffer
  Range times;          // in the buffer
  Index next_time = 0;  // the earliest that a later window or tile needs
  Instant arrived = time_now();
  HeapPlaces heaps;
  std::vector<std::vector<Region>> missing;  // per beam: rows of the window, channels by rising frequency
  double read_s = 0;
};

// The rows of each of a block's beams, in the back end's memory. They are good while the views live.
struct BlockSamples {
  std::vector<std::vector<const std::byte*>> rows;
  std::vector<std::unique_ptr<MultibeamBuffer::BeamView>> views;
};

struct SampleCounts {
  Index all = 0;
  Index valid = 0;
  Index flagged = 0;  // taken out as interference
  Index zero_dm = 0;  // valid, and searched with the band's mean subtracted

  double valid_fraction() const { return share(valid); }
  double flagged_fraction() const { return share(flagged); }
  double zero_dm_fraction() const { return share(zero_dm); }
  double share(Index count) const {
    return static_cast<double>(count) / static_cast<double>(std::max<Index>(all, 1));
  }
  SampleCounts& operator+=(const SampleCounts& other) {
    all += other.all;
    valid += other.valid;
    flagged += other.flagged;
    zero_dm += other.zero_dm;
    return *this;
  }
};

struct BeamRegion {
  Index beam = 0;
  Region region;  // spectra of the observation, channels by rising frequency
};

// What a stage has to report of some work, other than signals.
struct Findings {
  Index dropped = 0;  // seeds that were never measured
  SampleCounts samples;
  std::vector<BeamRegion> holes;  // were read, but hold no data
  CancelReport cancelling;
  StageTimes times;
};

}  // namespace beamsift
