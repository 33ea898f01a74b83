#pragma once

// Groups inputs that arrive separately, as files or connections, into the beams of one observation.

#include <functional>
#include <list>
#include <span>
#include <vector>

#include "pipeline/core/header.hpp"

namespace beamsift {

// Whether the header says that it is one numbered beam of several.
inline bool declares_beams(const Header& header) {
  return header.beam_count > 1 && header.beam_count <= kMaxBeams && header.beam_number;
}

// Whether the two headers declare different beams of one observation, and agree in start time, band and kind
// of samples.
bool are_fellow_beams(const Header& first, const Header& other);

// The index from 0 of each beam, for fellow beams that are sorted by their declared numbers. Writers count
// from 0 or from 1, so they are taken to count from 1 unless there is a beam 0. If that would put an index
// outside the declared count, or if there is only one header, the beams are simply numbered in order.
std::vector<Index> beam_places(std::span<const Header> headers);

// Holds inputs until the other beams of their observation have come. A `Member` is whatever the caller keeps
// for an input. Times are seconds on any one clock. One thread uses it.
template <class Member>
class BeamGathering {
 public:
  struct Group {
    std::vector<Header> headers;  // in order of their beam numbers
    std::vector<Member> members;  // in the same order
    double since = 0;             // when the latest member was added
  };

  // With a `wait_s` of 0, every input is a group of its own.
  explicit BeamGathering(double wait_s) : wait_s_(wait_s) {}

  // Puts the input into the first group that lacks its beam, or else into a new group.
  void add(const Header& header, Member member, double now) {
    const auto takes = [&](const Group& group) {
      return !complete(group) && are_fellow_beams(group.headers.front(), header) &&
             std::ranges::count(group.headers, header.beam_number, &Header::beam_number) == 0;
    };
    auto group = std::ranges::find_if(groups_, takes);
    if (group == groups_.end()) group = groups_.emplace(groups_.end());
    const auto place = std::ranges::upper_bound(group->headers, header.beam_number, {}, &Header::beam_number);
    group->members.insert(group->members.begin() + (place - group->headers.begin()), std::move(member));
    group->headers.insert(place, header);
    group->since = now;
  }

  // Removes and returns the groups that have all their beams, or have had no new beam for `wait_s`. An
  // incomplete group stays for longer while `awaits` returns true for it. A beam that comes after its group
  // was taken starts another group.
  std::vector<Group> take_ready(double now, const std::function<bool(const Group&)>& awaits = {}) {
    std::vector<Group> ready;
    for (auto group = groups_.begin(); group != groups_.end();) {
      const bool due = complete(*group) || (now - group->since >= wait_s_ && !(awaits && awaits(*group)));
      if (due) ready.push_back(std::move(*group));
      group = due ? groups_.erase(group) : std::next(group);
    }
    return ready;
  }

  // Whether `holds` is true of the first header of any waiting group.
  bool any(const std::function<bool(const Header&)>& holds) const {
    return std::ranges::any_of(groups_, [&](const Group& group) { return holds(group.headers.front()); });
  }
  bool empty() const { return groups_.empty(); }

 private:
  bool complete(const Group& group) const {
    const Header& first = group.headers.front();
    return wait_s_ == 0 || !declares_beams(first) || std::ssize(group.headers) == first.beam_count;
  }

  double wait_s_;
  std::list<Group> groups_;
};

}  // namespace beamsift
