#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "pipeline/beams/cancel_report.hpp"
#include "pipeline/buffer/multibeam_buffer.hpp"
#include "pipeline/core/candidate.hpp"
#include "pipeline/core/stopwatch.hpp"
#include "pipeline/device/device_queue.hpp"
#include "pipeline/graph/memory_plan.hpp"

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

struct Queues {
  DeviceQueue& calibrating;
  std::span<const std::unique_ptr<DeviceQueue>> searching;
};

// A search's way through one unbroken stretch of data. Each function has its stage's thread, and gets the
// blocks in the order of reading.
class Pass {
 public:
  // Work for a searching queue, which is told its number.
  using Task = std::function<Findings(int)>;
  // Queues a task: for that queue if the search carries state, and otherwise for any.
  using HandOn = std::function<void(int, Task)>;

  virtual ~Pass() = default;

  // Waits for room for the result. The views are given up once their samples have been read.
  virtual Findings calibrate(const Block& block, BlockSamples samples, const HandOn& hand_on) = 0;
  // After the last block.
  virtual void drain(const HandOn& /*hand_on*/) {}

  // Both return the lines that are complete: once the tasks up to this block's are done, and once all are.
  virtual std::vector<Candidate> sift(const Block& block) = 0;
  virtual std::vector<Candidate> sift_rest() = 0;

  // From any thread: makes every wait throw.
  virtual void abort() = 0;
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

  // The beam that has this place in the buffer, and so in the order of reading.
  virtual Index beam_read(Index place) const { return place; }

  // Whether queues carry state from window to window. If so, each has its share of the beams for good.
  virtual bool carries_state() const = 0;
  virtual std::unique_ptr<Pass> start(Queues queues) const = 0;
};

// The plan must outlive the search.
std::unique_ptr<Search> make_search(const DriftPlan& plan, const MemoryPlan& memory);
std::unique_ptr<Search> make_search(const PulsePlan& plan, const MemoryPlan& memory);

}  // namespace beamsift
