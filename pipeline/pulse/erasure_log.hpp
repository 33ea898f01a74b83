#pragma once

#include <deque>
#include <span>
#include <vector>

#include "pipeline/pulse/plan.hpp"
#include "pipeline/pulse/series_sums.hpp"

namespace beamsift {

// Keeps account of the room in which recent erasures save the samples that they replace, so that they can be
// undone for a while. The room is used as a ring. The plan must outlive the log.
class ErasureLog {
 public:
  ErasureLog(const PulsePlan& plan, Index room_bytes) : plan_(plan), room_bytes_(room_bytes) {}

  bool has_room_for(std::span<const Erasure> erasures) const;
  // Gives room to an erasure that is made when the history has `stored` spectra. has_room_for() must allow
  // it.
  AppliedErasure add(const Erasure& erasure, Index stored);

  // How many erasures have ever been added.
  Index count() const { return forgotten_ + std::ssize(entries_); }
  // Frees the room of the first `count` of those.
  void forget_before(Index count);
  // The erasures that still have room, oldest first.
  std::vector<AppliedErasure> entries() const;
  // Whether any of those may have changed a sample that one of the requests reads.
  bool touches(std::span<const SeriesRequest> requests) const;

 private:
  struct Entry {
    AppliedErasure erasure;
    Range bytes;  // counted on past the end of the room
  };

  // The spectra by which the erasure is widened in its lowest channel, which is smeared most.
  double most_smear(const Erasure& erasure) const;
  bool touches(const Erasure& erasure, const SeriesRequest& request) const;
  // The most samples that the erasure replaces in one channel, on all levels.
  Index pitch_of(const Erasure& erasure) const;
  // The bytes that it takes, after those up to `end`. They do not wrap round.
  Range bytes_after(Index end, const Erasure& erasure) const;
  Range used() const;

  const PulsePlan& plan_;
  Index room_bytes_;
  std::deque<Entry> entries_;
  Index forgotten_ = 0;
};

}  // namespace beamsift
