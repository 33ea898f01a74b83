#pragma once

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

std::filesystem::path cutout_path(const std::filesystem::path& directory, const std::string& id);

// Keeps an output folder's cut-outs within a budget. Safe from any thread.
//
// The strongest keep up to half of the budget, however old. Among the rest, those of other nights make way
// for a new one, weakest first, and then any that are weaker than it. So neither do old bursts deny tonight's
// their cut-outs, nor does a night of interference wipe out the best of the past.
class CutoutStore {
 public:
  // What decides a cut-out's claim to its room.
  struct Claim {
    double snr = 0;
    double mjd = 0;
  };

  CutoutStore(const OutputFolder& output, Index budget_bytes)
      : output_(output), budget_bytes_(budget_bytes) {}

  // Whether there is room, or others could make it.
  bool would_take(Claim claim, Index bytes);
  // Makes room and calls `write` with the path, unless that is no longer so. Returns whether it did.
  bool add(const std::string& id, Claim claim, Index bytes,
           const std::function<void(const std::filesystem::path&)>& write);

 private:
  struct Kept {
    std::filesystem::path path;
    Index bytes;
    double mjd;
    std::filesystem::file_time_type written;
  };
  using BySnr = std::multimap<double, Kept>;

  // Those that must go.
  std::optional<std::vector<BySnr::iterator>> plan_room(Claim claim, Index bytes);
  void count_files();
  void rank_files();
  void keep(const std::filesystem::path& path, Index bytes, Claim claim);
  void forget(BySnr::iterator kept);

  const OutputFolder& output_;
  Index budget_bytes_;
  std::mutex mutex_;
  std::optional<Instant> counted_;
  Index used_bytes_ = 0;
  Index writing_bytes_ = 0;
  BySnr kept_;  // only these are ever removed
  Index kept_bytes_ = 0;
  std::map<std::filesystem::path, Index> unranked_;  // of earlier runs, until the budget is first reached
  bool ranked_ = false;
};

// Writes cut-outs on threads of its own, strongest first. Safe from any thread.
class CutoutWriter {
 public:
  struct Request {
    std::string id;
    CutoutStore::Claim claim;
    std::shared_ptr<Source> source;
    Cut cut;
  };

  CutoutWriter(const OutputFolder& output, Index budget_bytes, Index threads);
  // Finishes those that wait.
  ~CutoutWriter();

  // Never waits. If too many do, the weakest are given up.
  void add(std::vector<Request> requests);
  // Whether one of that id is waiting or being written.
  bool is_making(const std::string& id);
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
