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

// Some beams, one window and one tile: what a lane searches at a time.
struct Block {
  Index tile = 0;
  Index window = 0;
  Range beams;
  std::vector<std::vector<Region>> missing;  // per beam: rows of the window, channels by rising frequency
};

struct BeamRegion {
  Index beam = 0;
  Region region;  // spectra of the observation, channels by rising frequency
};

// What a lane made of a block.
struct Findings {
  std::variant<std::vector<Hit>, std::vector<SpanPulses>> signals;
  Index dropped = 0;  // seeds that were never measured
  Index samples = 0;
  Index valid_samples = 0;
  Index flagged_samples = 0;
  Index zero_dm_samples = 0;
  std::vector<BeamRegion> holes;  // were read, but hold no data
  StageTimes times;
};

// The part of a search that runs on one lane.
class Worker {
 public:
  virtual ~Worker() = default;

  // There is a view for each of the block's beams. It is given up once its samples have been read.
  using Views = std::vector<std::unique_ptr<MultibeamBuffer::BeamView>>;
  virtual Findings search(const Block& block, Views views) = 0;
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

// One kind of search, as the graph runs it. Its blocks go through the beams, then the windows, then the
// tiles.
class Search {
 public:
  virtual ~Search() = default;

  virtual const Header& header() const = 0;
  virtual Index windows() const = 0;
  virtual Range window(Index index) const = 0;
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
