#pragma once

// Writes cut-outs, which are small filterbank files of the samples around each candidate, and keeps them
// within a budget of disk space. docs/pictures.md gives the rules for users.

#include <condition_variable>
#include <filesystem>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <thread>

#include "io/products/outcomes.hpp"
#include "pipeline/core/stream.hpp"
#include "pipeline/cutout/excerpt.hpp"

namespace beamsift::io {

class OutputFolder;

// Returns where the cut-out of the candidate with that id is, or would be, in an output folder.
std::filesystem::path cutout_path(const std::filesystem::path& directory, const std::string& id);
// Returns where the list of a cut-out's masked channels is, or would be. It comes and goes with the cut-out.
// It is far smaller, and does not count against the budget.
std::filesystem::path mask_path_of(std::filesystem::path cutout);

// Keeps an output folder's cut-outs within a budget. Any thread may use it, and the folder must outlive it.
//
// The strongest cut-outs keep up to half of the budget, however old they are. Among the rest, those of other
// nights make way for a new one, weakest first, and then any that are weaker than the new one. So old bursts
// do not deny tonight's bursts their cut-outs, and a night of interference does not wipe out the best of the
// past.
class CutoutStore {
 public:
  // The candidate's priority (see GroupTurns) and date, which decide a cut-out's claim to its room. The
  // higher priority is the stronger.
  struct Claim {
    double priority = 0;
    double mjd = 0;
  };

  CutoutStore(const OutputFolder& output, Index budget_bytes)
      : output_(output), budget_bytes_(budget_bytes) {}

  // Whether there is room for such a cut-out, or others would make way for it. Nothing is removed.
  bool would_take(Claim claim, Index bytes);
  // Makes room, and calls `write` with the cut-out's path. Returns false if there is no room. It passes on
  // what `write` throws.
  bool add(const std::string& id, Claim claim, Index bytes,
           const std::function<void(const std::filesystem::path&)>& write);

 private:
  struct Kept {
    std::filesystem::path path;
    Index bytes;
    double mjd;
    std::filesystem::file_time_type written;
  };
  using ByPriority = std::multimap<double, Kept>;

  // Returns the cut-outs that must go to make room, or nothing if no room can be made.
  std::optional<std::vector<ByPriority::iterator>> plan_room(Claim claim, Index bytes);
  // Measures what the folder holds.
  void count_files();
  // Finds the claims of the files in `unranked_`, and moves them to `kept_`.
  void rank_files();
  void keep(const std::filesystem::path& path, Index bytes, Claim claim);
  void forget(ByPriority::iterator kept);

  const OutputFolder& output_;
  Index budget_bytes_;
  std::mutex mutex_;
  std::optional<Instant> counted_;
  Index used_bytes_ = 0;
  Index writing_bytes_ = 0;
  ByPriority kept_;  // only these are ever removed
  Index kept_bytes_ = 0;
  std::map<std::filesystem::path, Index> unranked_;  // the sizes of files whose claims are not known
  bool ranked_ = false;
};

// Writes cut-outs on threads of its own, strongest first. Any thread may use it. A cut-out that fails is
// counted and warned of, and nothing is thrown.
class CutoutWriter {
 public:
  // Asks for the region `cut` of `source`, as the cut-out of the candidate with that id.
  struct Request {
    std::string id;
    CutoutStore::Claim claim;
    std::shared_ptr<Source> source;
    Cut cut;
    std::vector<Range> mask;  // the candidate's, among the channels of the cut
  };

  CutoutWriter(const OutputFolder& output, Index budget_bytes, Index threads);
  // Waits until the queued cut-outs have been written.
  ~CutoutWriter();

  // Queues the requests, and never waits for the disk. If too many are queued, the weakest are given up.
  void add(std::vector<Request> requests);
  // Whether the cut-out with that id is queued or being written.
  bool is_making(const std::string& id);
  // How many requests have ended in each way.
  Json counts() const { return outcomes_.record(); }

 private:
  void work(const std::stop_token& stop);
  void write(const Request& request);

  CutoutStore store_;
  Outcomes outcomes_{"written", "over_budget", "crowded_out", "no_samples", "failed"};
  std::mutex mutex_;
  std::condition_variable_any added_;
  std::multimap<double, Request, std::greater<>> waiting_;
  std::set<std::string> making_;
  std::vector<std::jthread> workers_;
};

}  // namespace beamsift::io
