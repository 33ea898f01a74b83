#pragma once

#include <functional>
#include <memory>
#include <span>
#include <stop_token>
#include <vector>

#include "pipeline/core/gap_list.hpp"
#include "pipeline/graph/activity.hpp"
#include "pipeline/graph/search.hpp"

namespace beamsift {

struct Outcome {
  Index spectra = 0;  // the observation's length
  Index candidates = 0;
  Index dropped = 0;
  GapList gaps;   // could not be read
  GapList holes;  // were read, but hold no data
  SampleCounts samples;
  CancelReport cancelling;
  bool stopped = false;
  StageTimes times;
  Index uploaded_bytes = 0;
};

// One block, once it has been sifted.
struct BlockReport {
  double share_done = 0;  // of a file
  double data_s = 0;      // its share of the observation's time
  double busy_s = 0;      // its share of the queues' time
  double latency_s = 0;   // since its last sample arrived
  SampleCounts samples;
  StageTimes times;
};

struct RunHooks {
  // Gets the lines as they are finished, in order, on the writing stage's thread.
  std::function<void(std::vector<Candidate>)> write;
  // Optional; called on the sifting stage's thread.
  std::function<void(const BlockReport&)> progress;
  // Ends the reading of files. What has been read is still searched and written.
  std::stop_token stop;
  std::shared_ptr<Activity> activity = std::make_shared<Activity>();
};

// The stages of one search, each on its own thread:
//
//   read -> buffer (uploads on its own stream) -> calibrate -> queues -> sift -> write
//
// All sample memory is allocated here, once. It is the back-pressure: the reader waits for a stripe of the
// ring, and the calibrating stage for a slot. The first error stops every stage and is thrown by run().
class SearchGraph {
 public:
  SearchGraph(std::unique_ptr<Search> search, const MemoryPlan& memory, Backend& backend, ThreadPool& pool,
              Index first_worker = 0);
  template <class Plan>
  SearchGraph(const Plan& plan, const MemoryPlan& memory, Backend& backend, ThreadPool& pool)
      : SearchGraph(make_search(plan, memory), memory, backend, pool) {}

  // `sources` are the plan's beams; null for one with no data.
  Outcome run(std::span<Source* const> sources, const RunHooks& hooks);
  // Needs memory that was planned for a stream. The search starts afresh after shed data, since passing
  // them through as missing would cost as much as searching them.
  Outcome run(Stream& stream, const RunHooks& hooks);

 private:
  struct Run;
  void execute(Run& run, const std::function<void()>& read, const std::function<void()>& cancel);
  void calibrate(Run& run);
  void sift(Run& run);

  std::unique_ptr<Search> search_;
  MemoryPlan memory_;
  ThreadPool& pool_;
  MultibeamBuffer buffer_;
  std::unique_ptr<DeviceQueue> calibrating_;
  std::vector<std::unique_ptr<DeviceQueue>> queues_;
};

}  // namespace beamsift
