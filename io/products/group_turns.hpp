#pragma once

// Shares a budget out by group, so that an emitter with thousands of parts cannot crowd out a faint signal.

#include <unordered_map>

#include "pipeline/core/candidate.hpp"

namespace beamsift::io {

// Gives candidates their priorities for a budget, such as that of cut-outs. Every group's strongest comes
// before any group's second, and every second before any third. Within such a turn, S/N decides. One thread
// at a time may use it.
class GroupTurns {
 public:
  // Higher goes first. It is the S/N for the strongest of a group so far, and at most 1 for the others, which
  // take their turns in the order of the calls.
  double priority(const Candidate& candidate) {
    if (candidate.group.empty()) return candidate.snr;
    if (groups_.size() >= kMostGroups) groups_.clear();
    Group& group = groups_[candidate.group];
    const Index turn = group.members++;
    if (candidate.snr <= group.best_snr) return 1 / (static_cast<double>(turn) + 1 / (1 + candidate.snr));
    return group.best_snr = candidate.snr;
  }

 private:
  // It bounds the memory of an endless stream to some 10 MB. Each group then gets a first turn again.
  static constexpr std::size_t kMostGroups = 1 << 16;

  struct Group {
    Index members = 0;
    double best_snr = 0;
  };
  std::unordered_map<std::string, Group> groups_;
};

}  // namespace beamsift::io
