#pragma once

// The steps of the drift search that run on a device queue, as calls that take and return ordinary host
// values.

#include <span>
#include <vector>

#include "pipeline/device/arena.hpp"
#include "pipeline/drift/first_pass/levels.hpp"
#include "pipeline/drift/kernels.hpp"
#include "pipeline/drift/tile.hpp"
#include "pipeline/drift/track.hpp"
#include "pipeline/samples/stack.hpp"

namespace beamsift {

// The arrays of one searching queue in the back end's memory, sized for the widest tile.
struct DriftWorkspace {
  // How much goes to the device queue at once: kBlankBatch blanks or pedestals, kGridBatch grids or tracks,
  // and kTrackSumBatch sums of one track in one beam.
  // Larger batches take more memory and fewer launches, and give the same results. The sizes are judgements.
  static constexpr Index kBlankBatch = 4096;
  static constexpr Index kGridBatch = 4096;
  static constexpr Index kTrackSumBatch = 1 << 18;

  // Lays the arrays out from `memory`, which it does not own. With null, it only works out `bytes`.
  DriftWorkspace(const DriftPlan& plan, Index core_channels, std::byte* memory);

  Blank* blanks;
  Pedestal* pedestals;

  // For the first pass. DriftLevels, TreeStage and Compaction describe the arrays.
  Zone* zones;
  float* levels;
  TreeScratch tree;
  std::uint64_t* cells;
  std::uint64_t* maxima;
  Index* scan;
  Index seed_capacity;
  Survivor* seeds;

  // For the exact pass. The strips have room for this many blocks of kStripBlock samples.
  Index strip_capacity;
  Refinement fit{};    // only its pointers are set
  TrackSums tracks{};  // likewise

  Index bytes;
};

// A rectangle of a calibrated plane, on the host. NaN marks a sample that is missing or outside the plane.
struct Snippet {
  // Calls visit(column, sample) for each valid sample of a row.
  template <class Visit>
  void for_valid(Index row, const Visit& visit) const {
    for (Index column = 0; column < columns; ++column) {
      if (const float sample = values[row * columns + column]; !std::isnan(sample)) visit(column, sample);
    }
  }

  Index rows = 0;
  Index columns = 0;
  std::vector<float> values;  // [row][column]
};

// Puts the kernels together into the steps of the drift search. An engine works on one calibrated plane at a
// time: one beam of one tile and window. Seeds, hits and tracks are in channels of the band; grids, blanks
// and pedestals are in columns of the plane. One thread at a time may use an engine, and any call may throw
// what its queue throws.
class DriftEngine {
 public:
  // The kernels' queue must have the memory of a DriftWorkspace for the same plan and core size. The plan and
  // the queue must outlive the engine.
  DriftEngine(const DriftPlan& plan, Index core_channels, std::unique_ptr<DriftKernels> kernels)
      : plan_(plan), kernels_(std::move(kernels)), work_(plan, core_channels, queue_.memory()) {}

  const DriftPlan& plan() const { return plan_; }
  Plane plane() const { return plane_; }
  // The channel of the plane's column 0.
  Index first_channel() const { return first_channel_; }

  // Makes `samples`, a calibrated plane of that tile in the back end's memory, the one that later calls use.
  // blank() and subtract() change it.
  void attach(const Tile& tile, float* samples);

  struct Seeding {
    std::vector<Seed> seeds;
    Index dropped;  // the weakest seeds, beyond `max_seeds`
  };
  // Runs the first pass for the tracks whose middles lie in `zones`. Zones are numbered from the start of the
  // band, and must be ones that the tile searches, in rising order. Taking a signal out only takes power
  // away, so a part of a zone in which no track passed the seed threshold is left out from then on, until the
  // next attach().
  Seeding find_seeds(std::span<const Index> zones);
  // Whether find_seeds() would still search any of those channels in that zone.
  bool may_seed(Index zone, Range channels) const;

  // Returns the best trial of each grid, for any number of grids. If `row_sums` is given, that trial's sums
  // are appended to it as [grid][row from the grid's first], with a window's rows for each grid. Throws
  // std::logic_error if a grid covers more columns than the workspace was planned for.
  std::vector<Fit> best_trials(std::span<const TrialGrid> grids, std::vector<TrialSums>* row_sums = nullptr);

  // Copies those rows and channels of the plane to the host, for any number and size of regions.
  std::vector<Snippet> read(std::span<const Region> regions);

  // A hit, and the beams in which its track is to be summed.
  struct Wanted {
    Hit hit;
    std::vector<int> beams;
  };
  // Sums each hit's track in each of its beams, and returns the sums in that order. `beams` are planes of the
  // attached tile. The plan must compare beams, and the hits and sums must each fit one batch.
  std::vector<TrialSums> sum_tracks(const Stack& beams, std::span<const Wanted> wanted);

  // The samples of those rows whose channels' centres are within `half` channels of the track's centre.
  Blank box_around(const Track& track, double half, Range rows) const;
  // Marks samples of the plane as missing.
  void blank(std::span<const Blank> blanks);
  // Takes wide signals out of the plane. They must not overlap.
  void subtract(std::span<const Pedestal> pedestals);

 private:
  ZoneParts wanted_parts(Index zone) const;
  DriftLevels gather(const std::vector<Index>& gathered, std::span<const Index> searched);
  void sum_levels(const DriftLevels& levels);
  void run_batch(const std::vector<TrialGrid>& grids, Index strip_blocks);
  void cut_strips(Index blocks);

  const DriftPlan& plan_;
  std::unique_ptr<DriftKernels> kernels_;
  DeviceQueue& queue_ = kernels_->queue;
  DriftWorkspace work_;
  Plane plane_{};
  Index first_channel_ = 0;
  Range zones_;                    // that the attached tile searches
  std::vector<ZoneParts> wanted_;  // [zone of those]
};

}  // namespace beamsift
