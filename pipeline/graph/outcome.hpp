#pragma once

// What the graph reports while it runs, and afterwards.

#include <functional>
#include <stop_token>

#include "pipeline/core/candidate.hpp"
#include "pipeline/core/gap_list.hpp"
#include "pipeline/graph/activity.hpp"
#include "pipeline/graph/block.hpp"
#include "pipeline/graph/removal_tally.hpp"

namespace beamsift {

// What a run of the graph did, other than its candidates.
struct Outcome {
  Index spectra = 0;  // the observation's length, or the end of the part that was searched
  Index candidates = 0;
  Index dropped = 0;  // peaks of the first pass that there was no room to measure
  GapList gaps;       // samples that could not be read
  GapList holes;      // samples that were read, but are constant or not numbers
  RemovalTally removed;
  SampleCounts samples;
  CancelReport cancelling;
  bool stopped = false;  // by RunHooks::stop, before the end of the data
  StageTimes times;
  Index uploaded_bytes = 0;
  Index voltage_bytes = 0;      // that a beamformer read
  double voltage_upload_s = 0;  // the time that they took to reach the GPU
};

// One block, once it has been sifted.
struct BlockReport {
  double share_done = 0;  // the share of a file that is done, this block included
  double data_s = 0;      // the seconds of the observation that this block stands for
  double busy_s = 0;      // the seconds that it took in the slowest stage
  double latency_s = 0;   // since its last sample arrived
  SampleCounts samples;
  StageTimes times;
};

// How the caller follows a run, and stops it.
struct RunHooks {
  // Gets the candidates as they are finished, in order, on the writing stage's thread.
  std::function<void(std::vector<Candidate>)> write;
  // Optional; called on the sifting stage's thread.
  std::function<void(const BlockReport&)> progress;
  // Ends the reading of files. What has been read is still searched and written.
  std::stop_token stop;
  std::shared_ptr<Activity> activity = std::make_shared<Activity>();
};

}  // namespace beamsift
