#pragma once

#include <map>
#include <mutex>

#include "pipeline/core/settings.hpp"

namespace beamsift {

// Where each beam pointed in each of an observation's files. A telescope that stands still gives each its own
// position. Files may be added while another thread asks.
class Pointings {
 public:
  // For a file that starts that long after the observation.
  void add(Index beam, double from_s, const Header& header) {
    const std::lock_guard lock(mutex_);
    if (header.ra_deg && header.dec_deg) positions_[beam][from_s] = {*header.ra_deg, *header.dec_deg};
  }

  // Of the file that holds that time, or of the first.
  std::optional<SkyPosition> at(Index beam, double time_s) const {
    const std::lock_guard lock(mutex_);
    const auto files = positions_.find(beam);
    if (files == positions_.end()) return std::nullopt;
    const auto later = files->second.upper_bound(time_s);
    return (later == files->second.begin() ? later : std::prev(later))->second;
  }

 private:
  mutable std::mutex mutex_;
  std::map<Index, std::map<double, SkyPosition>> positions_;
};

}  // namespace beamsift
