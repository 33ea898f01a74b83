#pragma once

#include <functional>
#include <memory>
#include <span>
#include <stop_token>
#include <vector>

#include "pipeline/graph/search.hpp"
#include "pipeline/sift/gap_list.hpp"

namespace beamsift {

struct Outcome {
  Index candidates = 0;
  Index dropped = 0;
  GapList gaps;                 // could not be read
  GapList holes;                // were read, but hold no data
  double valid_fraction = 0;    // of the samples in the blocks searched
  double flagged_fraction = 0;  // of the same, taken out as interference
  double zero_dm_fraction = 0;  // of the same, searched with the band's mean subtracted
  bool stopped = false;
  StageTimes times;
  Index uploaded_bytes = 0;
};

struct RunHooks {
  // Gets the lines as they are finished, in order, on the writing stage's thread.
  std::function<void(const std::vector<Candidate>&)> write;
  // Optional; gets the share of the blocks done.
  std::function<void(double)> progress;
  // Ends the reading. What has been read is still searched and written.
  std::stop_token stop;
};

// The stages of one search, each on its own thread:
//
//   read -> buffer (uploads on its own stream) -> lanes -> sift -> write
//
// All sample memory is allocated here, once. The ring's size is the back-pressure: the reader waits
// for the stripes that the sifter releases.
class SearchGraph {
 public:
  SearchGraph(std::unique_ptr<Search> search, const MemoryPlan& memory, Backend& backend, ThreadPool& pool);
  template <class Plan>
  SearchGraph(const Plan& plan, const MemoryPlan& memory, Backend& backend, ThreadPool& pool)
      : SearchGraph(make_search(plan, memory), memory, backend, pool) {}

  // `sources` are the plan's beams; null for one with no data. The first error stops every stage
  // and is thrown here.
  Outcome run(std::span<Source* const> sources, const RunHooks& hooks);

 private:
  struct Run;
  void read(Run& run, std::span<Source* const> sources);
  void work(Run& run, Index lane);
  void sift(Run& run);

  std::unique_ptr<Search> search_;
  MemoryPlan memory_;
  ThreadPool& pool_;
  MultibeamBuffer buffer_;
  std::vector<std::unique_ptr<Lane>> lanes_;
};

}  // namespace beamsift
