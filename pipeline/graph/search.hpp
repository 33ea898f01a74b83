#pragma once

#include <memory>
#include <variant>
#include <vector>

#include "pipeline/backend/lane.hpp"
#include "pipeline/buffer/multibeam_buffer.hpp"
#include "pipeline/data/candidate.hpp"
#include "pipeline/drift/track.hpp"
#include "pipeline/graph/memory_plan.hpp"
#include "pipeline/graph/stopwatch.hpp"
#include "pipeline/pulse/pulse.hpp"

namespace beamsift {

// Where the heaps of a block's pages lie.
struct HeapPlaces {
  Region region;              // what the pages hold, as the stream counts it
  Index first_wanted = 0;     // the channel that the tile's rows start at
  std::vector<Index> starts;  // each beam's Stream::Delivery::heap_starts
};

// Some beams, one window and one tile: what a lane searches at a time.
struct Block {
  Index number = 0;  // in the order of reading
  Index tile = 0;
  Index window = 0;
  Range spectra;
  Range beams;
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

// What a lane made of a block.
struct Findings {
  std::variant<std::vector<Hit>, std::vector<SpanPulses>> signals;
  Index dropped = 0;  // seeds that were never measured
  SampleCounts samples;
  std::vector<BeamRegion> holes;  // were read, but hold no data
  StageTimes times;
};

// The part of a search that runs on one lane.
class Worker {
 public:
  virtual ~Worker() = default;

  // The views are given up once their samples have been read.
  virtual Findings search(const Block& block, BlockSamples samples) = 0;
  // After the last block: what it was still holding.
  virtual Findings finish() { return {}; }
};

// The part that sees all findings: each block's in the order of reading, then each worker's last.
class Collector {
 public:
  virtual ~Collector() = default;

  // Both return the lines that are now complete.
  virtual std::vector<Candidate> add(const Block& block, Findings findings) = 0;
  virtual std::vector<Candidate> finish(std::vector<Findings> last) = 0;
};

// One kind of search, as the graph runs it. Its blocks go through the beams, and then through a file's
// windows and tiles, or a stream's tiles and windows.
class Search {
 public:
  virtual ~Search() = default;

  virtual const Header& header() const = 0;
  // For data of that length.
  virtual Index windows(Index spectra) const = 0;
  virtual Range window(Index index, Index spectra) const = 0;
  // A tile's channels by rising frequency: those that are read, and those that it answers for.
  virtual Range loaded(Index tile) const = 0;
  virtual Range core(Index tile) const = 0;

  // Whether workers carry state from window to window. If so, each has one block's beams for good.
  virtual bool carries_state() const = 0;
  virtual std::unique_ptr<Worker> make_worker(Lane& lane, Range beams) const = 0;
  virtual std::unique_ptr<Collector> make_collector() const = 0;
};

// The plan must outlive the search.
std::unique_ptr<Search> make_search(const DriftPlan& plan, const MemoryPlan& memory);
std::unique_ptr<Search> make_search(const PulsePlan& plan, const MemoryPlan& memory);

}  // namespace beamsift
