#pragma once

#include <vector>

#include "pipeline/backend/primitives.hpp"
#include "pipeline/beams/cancelling.hpp"
#include "pipeline/calibration/bandpass.hpp"
#include "pipeline/calibration/plane.hpp"
#include "pipeline/drift/track_sums.hpp"
#include "pipeline/drift/tree.hpp"
#include "pipeline/pulse/rows.hpp"

namespace beamsift {

// An in-order queue of operations on one block of a back end's memory: a CUDA stream, or a share of
// the CPU's threads. One thread drives it. Calls may return before their work is done, but those
// that hand data to the host wait for everything before them.
//
// The pipeline decides what runs and in which order, so every policy exists once; a back end only
// supplies the loops. Each argument type documents its operation.
class Lane {
 public:
  virtual ~Lane() = default;

  virtual std::byte* memory() = 0;
  virtual void upload(void* target, const void* host, Index bytes) = 0;
  virtual void download(void* host, const void* source, Index bytes) = 0;
  // Copies from the memory of another worker, which has finished writing it.
  virtual void fetch(void* target, const void* source, Index bytes) = 0;
  virtual void clear(std::uint64_t* words, Index count) = 0;

  virtual void reorder(const Reorder& reorder) = 0;
  virtual void exclusive_scan(Index* values, Index count) = 0;
  // Returns the number of non-zero keys, which may exceed the capacity.
  virtual Index compact(const Compaction& compaction) = 0;
  virtual void solve(const LinearSystems& systems) = 0;

  virtual void unpack(const Unpacking& unpacking) = 0;
  virtual void blank(Plane plane, const Blank* blanks, Index count) = 0;
  // The pedestals do not overlap.
  virtual void level(Plane plane, const Pedestal* pedestals, Index count) = 0;
  virtual void measure_segments(const Calibration& calibration) = 0;
  virtual void fit_bandpass(const Calibration& calibration, int step) = 0;
  virtual void normalise(const Calibration& calibration) = 0;

  virtual void gather(const Rungs& rungs) = 0;
  virtual void sum_tree(const TreeStage& stage) = 0;
  // Copies the cells that are local maxima to `maxima`, and zeroes the rest of it. Marks the seeded zones.
  virtual void keep_maxima(const std::uint64_t* cells, std::uint64_t* maxima, Zones zones) = 0;

  // Also clears each grid's best key.
  virtual void index_strips(const Refinement& refinement) = 0;
  virtual void accumulate_strips(const Refinement& refinement) = 0;
  // Writes the best trial of each grid, and its sum in each row.
  virtual void run_trials(const Refinement& refinement) = 0;
  virtual void sum_tracks(const TrackSums& sums) = 0;

  // Writes the channels' states, scales and uses, and the spectra's quarter sums.
  virtual void measure_channels(const Cleaning& cleaning) = 0;
  // Decides for each beam, and subtracts it from the plane where it must.
  virtual void remove_common_mode(const Cleaning& cleaning) = 0;
  // Writes the spectra's tallies, and the span to its history, which holds that span alone.
  virtual void store_span(const Cleaning& cleaning) = 0;
  virtual void descend(const Descent& descent) = 0;
  virtual void store_rows(const RowStage& stage) = 0;
  virtual void search_rows(const RowSearch& search) = 0;
  virtual void sum_series(const SeriesSums& sums) = 0;
  virtual void erase(const Erasures& erasures) = 0;

  // Writes the patches' covariances and summaries, the mean, and the kept references.
  virtual void compare_references(const Cancelling& cancelling) = 0;
  // The systems are solved between these two.
  virtual void pose_predictions(const Cancelling& cancelling) = 0;
  virtual void subtract_predictions(const Cancelling& cancelling) = 0;

  template <class T>
  void write(T* target, const std::vector<T>& values) {
    upload(target, values.data(), static_cast<Index>(values.size() * sizeof(T)));
  }

  template <class T>
  std::vector<T> read(const T* source, Index count) {
    std::vector<T> values(count);
    download(values.data(), source, count * Index{sizeof(T)});
    return values;
  }
};

}  // namespace beamsift
