#pragma once

// Gives a candidate the sky position of the file in which it was found.

#include <map>
#include <mutex>

#include "pipeline/core/settings.hpp"

namespace beamsift {

// Where each beam pointed in each file of an observation. A telescope that stands still gives every file its
// own position. Any thread may call either method.
class Pointings {
 public:
  // Notes the position of a file that starts `from_s` after the observation does, if its header has one.
  void add(Index beam, double from_s, const Header& header) {
    const std::lock_guard lock(mutex_);
    if (header.ra_deg && header.dec_deg) positions_[beam][from_s] = {*header.ra_deg, *header.dec_deg};
  }

  // The position of the last file that starts at or before `time_s`, or else of the first file. Empty if no
  // file of that beam had a position.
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
