#pragma once

// The sums that the search for impulses (finder.hpp) works with, and the room that its team has for them.

#include "pipeline/pulse/cleaning/suspects.hpp"
#include "pipeline/pulse/cleaning/team.hpp"

namespace beamsift {

// Some spectra of a chunk in some channels. Where that is stated, `channels` counts groups or rows instead.
struct ChunkBox {
  IntRange spectra;
  IntRange channels;

  BEAMSIFT_KERNEL SampleBox of_beam(int beam) const {
    return {beam, channels.begin, channels.size(), spectra.begin, spectra.size()};
  }
};

// A GroupSum that a team adds up. Samples are whole multiples of 1 / kHistorySigma, so a double adds them
// exactly, and the size of a team cannot change a sum.
struct BoxSum {
  double sum;
  double count;

  BEAMSIFT_KERNEL static BoxSum of(GroupSum group) { return {group.sum, group.count}; }
  // S/N squared, or 0 if the sum is negative.
  BEAMSIFT_KERNEL double power() const { return sum > 0 && count > 0 ? sum * sum / count : 0; }
  // Whether power() is above `limit`, without a division.
  BEAMSIFT_KERNEL bool beats(double limit) const { return sum * fabs(sum) > limit * count && count > 0; }
  BEAMSIFT_KERNEL BoxSum operator+(BoxSum other) const { return {sum + other.sum, count + other.count}; }
};

// One thread's total of sum_at(place) over some places.
template <class Team, class SumAt>
BEAMSIFT_KERNEL inline GroupSum sum_along(IntRange places, const SumAt& sum_at) {
  GroupSum total{0, 0};
  int first = places.begin;
  for (; first + Team::kAtOnce <= places.end; first += Team::kAtOnce) {
    GroupSum own[Team::kAtOnce];
    for (int i = 0; i < Team::kAtOnce; ++i) own[i] = sum_at(first + i);
    for (const GroupSum& next : own) total = total + next;
  }
  for (; first < places.end; ++first) total = total + sum_at(first);
  return total;
}

// A team's scratch memory, which is shared memory on a GPU. The search's needs are mostly small. What does
// not fit here goes into the wider arrays of an ImpulseSearch.
struct TeamScratch {
  static constexpr int kSums = 352;                    // enough for the tracks of ChunkPatch::sweep_gain()
  static constexpr int kTotals = 13 * kMostPatchRows;  // enough for the patch of a box of one spectrum

  GroupSum sums[kSums];
  GroupSum totals[kTotals];
  double shares[kMostPatchRows];
  int edges[kMostPatchRows + 1];
};

// Some neighbouring places. Of two with the same S/N squared, the shorter is the better, and then the first.
struct PlaceRun {
  float power;
  int size;
  int first;

  BEAMSIFT_KERNEL bool operator<(const PlaceRun& other) const {
    if (power != other.power) return power < other.power;
    return size != other.size ? size > other.size : first > other.first;
  }
};

// Two facts about all the places, which rule out most runs.
struct RunBounds {
  float lit = 0;        // the total of the positive sums. No run has more
  float brightest = 0;  // the highest S/N squared of one place. The best run has no less

  BEAMSIFT_KERNEL static RunBounds of(GroupSum place) {
    return {greater(place.sum, 0), greater(signed_power(place.sum, place.count), 0)};
  }
  BEAMSIFT_KERNEL RunBounds operator+(RunBounds other) const {
    return {lit + other.lit, greater(brightest, other.brightest)};
  }
};

// The best run of `count` sums that starts at `first`, unless another is surely better. `AtOnce` sums are
// loaded together.
template <int AtOnce>
BEAMSIFT_KERNEL inline PlaceRun best_run_from(const GroupSum* sums, int count, int first, RunBounds bounds) {
  // The best of all runs has a mean of at least brightest / lit. Every leading part of it has at least
  // half that mean, or the rest alone would be better. The margin is for rounding.
  const float most = 1.01F * bounds.lit;
  const auto may_start = [&](GroupSum start) {
    return 2 * most * start.sum > bounds.brightest * start.count;
  };
  if (!may_start(sums[first])) return {0, 1, 0};
  GroupSum box{0, 0};
  float square = 0;  // of the best sum so far
  float samples = 1;
  int last = first;
  const auto add = [&](GroupSum more, int place) {
    box = box + more;
    const float own = box.sum * fabsf(box.sum);
    const bool better = own * samples > square * box.count && box.count > 0;
    square = better ? own : square;
    samples = better ? box.count : samples;
    last = better ? place : last;
  };
  int next = first;
  const auto goes_on = [&](int places) {
    return next + places <= count &&
           (next == first || (may_start(box) && most * most * samples > square * box.count));
  };
  for (; AtOnce > 1 && goes_on(AtOnce); next += AtOnce) {
    GroupSum more[AtOnce];
    for (int i = 0; i < AtOnce; ++i) more[i] = sums[next + i];
    for (int i = 0; i < AtOnce; ++i) add(more[i], next + i);
  }
  for (; goes_on(1); ++next) add(sums[next], next);
  return {square / samples, last + 1 - first, first};
}

// A team, with room for its work.
template <class Team>
struct TeamRoom {
  Team& team;
  TeamScratch& scratch;
  GroupSum* wide_sums;    // one for each spectrum that the team works on
  GroupSum* wide_totals;  // enough for a patch of all those spectra

  // The run of places with the highest S/N, where sum_at(place) gives the GroupSum at one. `places` must not
  // be empty, and neither is the result.
  template <class SumAt>
  BEAMSIFT_KERNEL IntRange brightest_run(IntRange places, const SumAt& sum_at) const {
    const int count = places.size();
    GroupSum* sums = count <= TeamScratch::kSums ? scratch.sums : wide_sums;
    RunBounds bounds;
    team.for_each(count, [&](int i) { bounds = bounds + RunBounds::of(sums[i] = sum_at(places.begin + i)); });
    bounds = team.combine(bounds, JoinBySum{});
    PlaceRun best{0, 1, 0};
    team.for_each(count, [&](int first) {
      best = JoinByMost{}(best, best_run_from<Team::kAtOnce>(sums, count, first, bounds));
    });
    best = team.combine(best, JoinByMost{});
    return IntRange{0, best.size}.shifted(places.begin + best.first);
  }
};

}  // namespace beamsift
