#pragma once

// What passes between the stages of the graph: blocks of samples, and what a stage has to say about them.

#include <memory>
#include <vector>

#include "pipeline/beams/cancel_report.hpp"
#include "pipeline/buffer/multibeam_buffer.hpp"
#include "pipeline/core/stopwatch.hpp"
#include "pipeline/core/stream.hpp"

namespace beamsift {

// A SPEAD stream's heaps (see HeapShape) lie in the buffer's pages in the order of their arrival.
// This says where each one is, so that HeapOrder can put them in place.
struct HeapPlaces {
  Region region;              // what the pages hold: the stream's spectra, and its channels in its own order
  Index first_wanted = 0;     // the first of those channels that the tile needs
  std::vector<Index> starts;  // each beam's Stream::Delivery::heap_starts, one beam after another
};

// The samples that are calibrated at one time: some beams, for one window of time and one tile of the band.
// In the pulse search a window is a whole number of chunks, and every tile is the whole band.
//
// The buffer has its own clock, whose times count all the spectra that have passed through it. A file's tiles
// pass through one after another, so the same spectrum has another time in each tile
// (MemoryPlan::ring_time()).
struct Block {
  Index tile = 0;
  Index window = 0;
  Range spectra;                 // of the window, counted from the start of the unbroken stretch of data
  Range beams;                   // as places in the buffer; Search::beam_read() gives the beam at each place
  Range times;                   // where the buffer has those spectra
  Index next_time = 0;           // the earliest of the buffer's times that a later block needs
  Instant arrived = time_now();  // when its last sample came
  HeapPlaces heaps;
  // For each beam, the samples that could not be read. Spectra count from the window's start, and channels by
  // rising frequency.
  std::vector<std::vector<Region>> missing;
  double read_s = 0;  // the time that reading it took
};

// A block's raw samples, in the back end's memory. Each spectrum has the tile's loaded channels,
// in the input's order and sample type. The runs are good while the views live.
struct BlockSamples {
  std::vector<std::vector<SpectrumRun>> runs;  // [beam][stripe]
  std::vector<std::unique_ptr<MultibeamBuffer::BeamView>> views;
};

// How many samples there were, and what became of them.
struct SampleCounts {
  Index all = 0;
  Index valid = 0;    // searched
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

// Samples that cleaning took out as interference.
struct Excision {
  enum class Cause : std::uint8_t {
    restless,  // a channel whose noise was unsteady for a whole chunk
    impulse,   // a short, undispersed burst in some or all channels
  };
  Index beam = 0;
  Region region;  // spectra from the start of the unbroken stretch of data, channels by rising frequency
  Cause cause = Cause::restless;
};

// What a stage reports about one block or one task, other than its signals. The graph adds these up into the
// Outcome.
struct Findings {
  Index dropped = 0;  // peaks of the first pass that there was no room to measure
  SampleCounts samples;
  // Samples that were read, but are constant or not numbers. These are not the holes of a spliced band.
  std::vector<BeamRegion> holes;
  std::vector<Excision> removed;  // they may overlap, except that two restless ones do not
  CancelReport cancelling;
  StageTimes times;
};

}  // namespace beamsift
