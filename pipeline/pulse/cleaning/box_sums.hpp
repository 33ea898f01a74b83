#pragma once

// The sums that the search for impulses (finder.hpp) works with, and the room that its team has for them.

#include "pipeline/pulse/cleaning/suspects.hpp"
#include "pipeline/pulse/cleaning/team.hpp"

namespace beamsift {

// A sum of `count` cleaned samples, in standard deviations. Samples are whole multiples of 1 / kHistorySigma,
// so a double adds them exactly, and the size of a team cannot change a sum.
struct BoxSum {
  double sum;
  double count;

  BEAMSIFT_KERNEL static BoxSum of(GroupSum group) { return {group.sum, group.count}; }
  // S/N squared, or 0 if the sum is negative.
  BEAMSIFT_KERNEL double power() const { return sum > 0 && count > 0 ? sum * sum / count : 0; }
  // Whether power() is above `limit`, without a division.
  BEAMSIFT_KERNEL bool beats(double limit) const { return sum * fabs(sum) > limit * count && count > 0; }
  BEAMSIFT_KERNEL BoxSum operator+(BoxSum other) const { return {sum + other.sum, count + other.count}; }
  BEAMSIFT_KERNEL BoxSum operator-(BoxSum other) const { return {sum - other.sum, count - other.count}; }
};

// One thread's total of box_at(place) over some places.
template <class Team, class BoxAt>
BEAMSIFT_KERNEL inline BoxSum sum_along(Range places, const BoxAt& box_at) {
  const auto end = static_cast<int>(places.end);
  BoxSum total{0, 0};
  auto first = static_cast<int>(places.begin);
  for (; first + 1 < end; first += Team::kAtOnce) {
    BoxSum own[Team::kAtOnce];
    for (int i = 0; i < Team::kAtOnce; ++i) own[i] = box_at(first + i < end ? first + i : first);
    for (int i = 0; i < Team::kAtOnce; ++i) total = first + i < end ? total + own[i] : total;
  }
  return first < end ? total + box_at(first) : total;
}

// A team's scratch memory, which is shared memory on a GPU. The search's needs are mostly small. What does
// not fit here goes into the wider arrays of an ImpulseSearch.
struct TeamScratch {
  static constexpr int kSums = 352;     // enough for the tracks of ChunkPatch::sweep_gain()
  static constexpr int kTotals = 1856;  // enough for the patch of a box of two spectra

  BoxSum sums[kSums];
  GroupSum totals[kTotals];
  double shares[kMostPatchRows];
  int edges[kMostPatchRows + 1];
};

// A team, with room for its work.
template <class Team>
struct TeamRoom {
  Team& team;
  TeamScratch& scratch;
  BoxSum* wide_sums;      // one for each spectrum that the team works on
  GroupSum* wide_totals;  // enough for a patch of all those spectra

  // The run of places with the highest S/N, where box_at(place) gives the BoxSum at one. `places` must not be
  // empty, and neither is the result. Of equal runs, it is the shortest, and then the first.
  template <class BoxAt>
  BEAMSIFT_KERNEL Range brightest_run(Range places, const BoxAt& box_at) const {
    struct Run {
      double power;
      int size;
      int first;

      BEAMSIFT_KERNEL bool operator<(const Run& other) const {
        if (power != other.power) return power < other.power;
        return size != other.size ? size > other.size : first > other.first;
      }
    };
    const auto count = static_cast<int>(places.size());
    BoxSum* sums = count <= TeamScratch::kSums ? scratch.sums : wide_sums;
    team.for_each(count, [&](int i) { sums[i] = box_at(places.begin + i); });
    team.sync();
    Run best{0, 1, 0};
    team.for_each(count, [&](int first) {
      // Once the sum is not positive, a later start would do at least as well.
      if (sums[first].sum <= 0) return;
      BoxSum box{0, 0};
      double square = 0;  // of the best sum from this start
      double samples = 1;
      int size = 1;
      for (int next = first; next < count && (next == first || box.sum > 0); next += Team::kAtOnce) {
        BoxSum more[Team::kAtOnce];
        for (int i = 0; i < Team::kAtOnce; ++i) more[i] = next + i < count ? sums[next + i] : BoxSum{0, 0};
        for (int i = 0; i < Team::kAtOnce; ++i) {
          box = box + more[i];
          const double own = box.sum * fabs(box.sum);
          const bool better = own * samples > square * box.count && box.count > 0;
          square = better ? own : square;
          samples = better ? box.count : samples;
          size = better ? next + i + 1 - first : size;
        }
      }
      best = JoinByMost{}(best, Run{square / samples, size, first});
    });
    best = team.combine(best, JoinByMost{});
    return Range{0, best.size}.shifted(places.begin + best.first);
  }
};

}  // namespace beamsift
