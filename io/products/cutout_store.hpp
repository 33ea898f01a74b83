#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <mutex>
#include <optional>

#include "pipeline/data/stream.hpp"

namespace beamsift::io {

std::filesystem::path cutout_path(const std::filesystem::path& directory, const std::string& id);

// Keeps an output folder's cut-outs within a budget, by removing the weakest. Safe from any thread.
class CutoutStore {
 public:
  CutoutStore(std::filesystem::path directory, Index budget_bytes)
      : directory_(std::move(directory)), budget_bytes_(budget_bytes) {}

  // Whether there is room, or weaker ones could make it.
  bool would_take(double snr, Index bytes);
  // Makes room and calls `write` with the path, unless that is no longer so. Returns whether it did.
  bool add(const std::string& id, double snr, Index bytes,
           const std::function<void(const std::filesystem::path&)>& write);

 private:
  struct Kept {
    std::filesystem::path path;
    Index bytes;
  };
  using BySnr = std::multimap<double, Kept>;

  // The end of those that must go.
  std::optional<BySnr::iterator> plan_room(double snr, Index bytes);
  void count_files();
  void rank_files();

  std::filesystem::path directory_;
  Index budget_bytes_;
  std::mutex mutex_;
  std::optional<Instant> counted_;
  Index used_bytes_ = 0;
  Index writing_bytes_ = 0;
  BySnr kept_;                                       // only these are ever removed
  std::map<std::filesystem::path, Index> unranked_;  // of earlier runs, until the budget is first reached
  bool ranked_ = false;
};

}  // namespace beamsift::io
