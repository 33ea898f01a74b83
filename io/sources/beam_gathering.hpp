#pragma once

#include <functional>
#include <list>
#include <span>
#include <vector>

#include "pipeline/core/header.hpp"

namespace beamsift {

inline bool declares_beams(const Header& header) {
  return header.beam_count > 1 && header.beam_count <= kMaxBeams && header.beam_number;
}

// Whether the two say that they are different beams of one observation, and agree as such beams must.
bool are_fellow_beams(const Header& first, const Header& other);

// The place from 0 of each of some fellow beams, which are in order of their numbers. Writers count from 0 or
// from 1, so they are taken to count from 1 unless there is a 0. If that leaves one outside the count, the
// beams are numbered in order.
std::vector<Index> beam_places(std::span<const Header> headers);

// Gathers inputs that declare themselves beams of one observation. Times are seconds on any clock.
template <class Member>
class BeamGathering {
 public:
  struct Group {
    std::vector<Header> headers;  // in order of their beam numbers
    std::vector<Member> members;
    double since = 0;
  };

  explicit BeamGathering(double wait_s) : wait_s_(wait_s) {}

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

  // Those that are complete, or have had no new beam for the time to wait. A later beam starts another.
  // `awaits` may hold back one that is not complete for longer.
  std::vector<Group> take_ready(double now, const std::function<bool(const Group&)>& awaits = {}) {
    std::vector<Group> ready;
    for (auto group = groups_.begin(); group != groups_.end();) {
      const bool due = complete(*group) || (now - group->since >= wait_s_ && !(awaits && awaits(*group)));
      if (due) ready.push_back(std::move(*group));
      group = due ? groups_.erase(group) : std::next(group);
    }
    return ready;
  }

  // Whether that holds for the first header of any group.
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
