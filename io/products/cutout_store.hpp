#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <mutex>
#include <optional>

#include "pipeline/core/stream.hpp"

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

}  // namespace beamsift::io
