#pragma once

// A small piece of a cleaned chunk, in which a team (team.hpp) examines one bright box.

#include "pipeline/pulse/cleaning/box_delay.hpp"
#include "pipeline/pulse/cleaning/suspect_chunk.hpp"

namespace beamsift {

// Each row is the time series of some neighbouring channels. The rows adjoin, by rising frequency, and all
// cover the same spectra. A box's `channels` count rows, and its spectra are the chunk's.
// A team has one patch at a time, and all of its threads call each function together.
template <class Team>
class ChunkPatch {
 public:
  // Reads those spectra around a box of `groups`. The room and the chunk must outlive the patch.
  BEAMSIFT_KERNEL ChunkPatch(const TeamRoom<Team>& room, const SuspectChunk& chunk, IntRange spectra,
                             IntRange groups)
      : room_(room), chunk_(chunk), spectra_(spectra), pitch_((spectra.size() + 1) | 1) {
    const bool narrow = groups.size() <= kNarrowGroups;
    groups_ = groups.widened(narrow ? groups.size() : kGroups).within({0, kGroups});
    const int channels = chunk.cleaned.channels;
    step_ = narrow ? (chunk.channels_of(groups_).size() + kNarrowRows - 1) / kNarrowRows : channels;
    group_rows_ = (channels / kGroups + step_ - 1) / step_;
    extra_rows_ = group_rows_ * step_ == channels / kGroups ? 1 : 0;
    rows_ = first_row(groups_.end);
    totals_ = rows_ * pitch_ <= TeamScratch::kTotals ? room.scratch.totals : room.wide_totals;
    if (narrow) prefetch_channels();
    lay_out_rows();
    room_.team.for_each(rows_, [&](int row) {
      room_.scratch.shares[row] = chunk_.mean_share(channels_of({row, row + 1}));
      narrow ? read_channels(row) : read_group(row);
    });
    room_.team.sync();
  }

  BEAMSIFT_KERNEL IntRange rows() const { return {0, rows_}; }
  BEAMSIFT_KERNEL IntRange rows_of(IntRange groups) const {
    const IntRange own = groups.within(groups_);
    return {first_row(own.begin), first_row(own.end)};
  }
  BEAMSIFT_KERNEL IntRange channels_of(IntRange rows) const {
    return {room_.scratch.edges[rows.begin], room_.scratch.edges[rows.end]};
  }

  // The sum of a box that lies in the patch.
  BEAMSIFT_KERNEL BoxSum total(ChunkBox box) const {
    BoxSum own{0, 0};
    room_.team.for_each(box.channels.size(),
                        [&](int i) { own = own + BoxSum::of(sum(box.channels.begin + i, box.spectra)); });
    return room_.team.combine(own, JoinBySum{});
  }

  // Moves a box to its best rows among `allowed`, and then to its best spectra nearby.
  BEAMSIFT_KERNEL ChunkBox refined(IntRange spectra, IntRange allowed) const {
    const IntRange best = room_.brightest_run(allowed, [&](int row) { return sum(row, spectra); });
    return {room_.brightest_run(spectra.widened(spectra.size() / 2 + 1).within(spectra_),
                                [&](int time) {
                                  return sum_along<Team>(best, [&](int row) {
                                    return sum(row, {time, time + 1});
                                  });
                                }),
            best};
  }

  // Extends a box over the spectra and rows beside it that are still lit, and by one more spectrum at each
  // end.
  BEAMSIFT_KERNEL ChunkBox with_wings(ChunkBox box) const {
    box.spectra =
        grown(box.spectra, box.spectra.widened(box.spectra.size() + 1).within(spectra_), [&](IntRange wing) {
          return ChunkBox{wing, box.channels};
        });
    box.channels = grown(box.channels, rows(), [&](IntRange wing) { return ChunkBox{box.spectra, wing}; });
    box.spectra = box.spectra.widened(1).within(spectra_);
    return box;
  }

  // How much higher an S/N squared a sweep through the box has, upwards or downwards, than any box at the
  // same time. The sweep may go on beyond the box's rows.
  //
  // Each track has one delay, and either the box's rows or three times as many. Along each, the best boxcar
  // is sought that is no wider than the box, in at most kBoxSteps steps and one more at each end.
  BEAMSIFT_KERNEL double sweep_gain(ChunkBox box) const {
    // The best box of a sweep is about as wide as the sweep across its rows, or as the pulse if that is more.
    // So the sweeps that are tried are 1, 2, 3 and 4 times this, in the box's widths, but for the third,
    // which is the width itself.
    constexpr double kLeastSweep = 0.35;
    constexpr int kMostSweeps = 4;
    constexpr int kDelays = 2 * kMostSweeps + 1;
    constexpr int kBoxSteps = 16;
    constexpr int kEnds = kBoxSteps + 3;
    static_assert(2 * kDelays * kEnds <= TeamScratch::kSums);
    const IntRange channels = channels_of(box.channels);
    const double across = chunk_.share_per_channel(channels) * static_cast<double>(channels.size());
    const double unit = static_cast<double>(box.spectra.size()) / across;
    const double pivot = chunk_.mean_share(channels);
    const int step = (box.spectra.size() + kBoxSteps - 1) / kBoxSteps;
    const IntRange starts = box.spectra.widened(step);
    const int steps = (starts.size() + step - 1) / step;
    GroupSum* totals = room_.scratch.sums;  // [track][steps from the start]: running totals
    room_.team.for_each(2 * kDelays, steps + 1, [&](int track, int end) {
      const int sweeps = track % kDelays - kMostSweeps;
      const double delay = unit * (sweeps * sweeps == 9 ? sweeps / 3.0 : kLeastSweep * sweeps);
      const IntRange band = box.channels.widened(track < kDelays ? 0 : box.channels.size()).within(rows());
      totals[track * kEnds + end] = sum_along<Team>(band, [&](int row) {
        const double shift = delay * (room_.scratch.shares[row] - pivot);
        return before(row, starts.begin + static_cast<int>(shift + copysign(0.5, shift)) + end * step);
      });
    });
    room_.team.sync();
    double swept = 0;
    double level = 0;
    room_.team.for_each(2 * kDelays, steps, [&](int track, int begin) {
      const bool flat = track % kDelays == kMostSweeps;
      double best = flat ? level : swept;
      for (int end = begin + 1; end <= steps; ++end) {
        const BoxSum boxcar = BoxSum::of(totals[track * kEnds + end] - totals[track * kEnds + begin]);
        if (boxcar.beats(best)) best = boxcar.power();
      }
      level = flat ? best : level;
      swept = flat ? swept : best;
    });
    swept = room_.team.combine(swept, JoinByMost{});
    return swept - room_.team.combine(level, JoinByMost{});
  }

  // The dispersion delay that the rows' mean arrival times show.
  BEAMSIFT_KERNEL BoxDelay delay(ChunkBox box) const {
    if (box.channels.size() < 2) return {NAN, NAN};
    const IntRange window = box.spectra.widened((box.spectra.size() + 1) / 2).within(spectra_);
    return BoxDelay::fit([&](const auto& term) { return sum_over({window, box.channels}, term); });
  }

 private:
  // A box of up to kNarrowGroups groups is examined channel by channel, with as many groups again on either
  // side. Their channels are cut into kNarrowRows rows, and each group may add one, since no row crosses the
  // edge of a group. A wider box has a row for each group of the band.
  static constexpr int kNarrowGroups = 3;
  static constexpr int kNarrowRows = 3 * kGroupRows;
  static_assert(kNarrowRows + 3 * kNarrowGroups <= kMostPatchRows);

  BEAMSIFT_KERNEL GroupSum* totals_of(int row) const { return totals_ + static_cast<unsigned>(row * pitch_); }

  // How many rows lie below a group. Groups have only two sizes, which differ by one channel.
  BEAMSIFT_KERNEL int first_row(int group) const {
    const int groups = group - groups_.begin;
    const int larger =
        chunk_.channels_of({groups_.begin, group}).size() - groups * (chunk_.cleaned.channels / kGroups);
    return groups * group_rows_ + larger * extra_rows_;
  }

  BEAMSIFT_KERNEL void lay_out_rows() const {
    int* edges = room_.scratch.edges;
    room_.team.for_each(groups_.size(), [&](int i) {
      const IntRange channels = chunk_.channels_of(IntRange{i, i + 1}.shifted(groups_.begin));
      int row = first_row(groups_.begin + i);
      for (int edge = channels.begin; edge < channels.end; edge += step_) edges[row++] = edge;
      if (i + 1 == groups_.size()) edges[rows_] = channels.end;
    });
    room_.team.sync();
  }

  // The first spectrum in each cache line of each channel is enough.
  BEAMSIFT_KERNEL void prefetch_channels() const {
    constexpr int kLineSpectra = 32;
    const IntRange channels = chunk_.channels_of(groups_);
    const IntRange lines = spectra_.blocks(kLineSpectra);
    room_.team.for_each(channels.size(), lines.size(), [&](int i, int line) {
      const int time = (lines.begin + line) * kLineSpectra;
      room_.team.prefetch(chunk_.cleaned.row(chunk_.beam, channels.begin + i) + time);
      room_.team.prefetch(chunk_.rows.missing_in(chunk_.item(channels.begin + i)) + time / kWordSpectra);
    });
  }

  // These two write a row's running totals.
  BEAMSIFT_KERNEL void read_channels(int row) const {
    constexpr int kRead = SuspectChunk::kRead;
    const IntRange channels = channels_of({row, row + 1});
    GroupSum* totals = totals_of(row);
    GroupSum total = *totals++ = {0, 0};
    for (int time = spectra_.begin - spectra_.begin % kRead; time < spectra_.end; time += kRead) {
      const SuspectChunk::Sums sums = chunk_.sum_channels(channels, time);
      for (int i = 0; i < kRead; ++i) {
        if (spectra_.contains(time + i)) totals[time - spectra_.begin + i] = total = total + sums.at(i);
      }
    }
  }
  BEAMSIFT_KERNEL void read_group(int row) const {
    constexpr int kAtOnce = 2 * Team::kAtOnce;
    // A band of few channels has groups with none, and so with no row.
    const int channels = chunk_.cleaned.channels;
    const GroupSum* sums = chunk_.groups + (channels >= kGroups ? row : ((row + 1) * kGroups - 1) / channels);
    GroupSum* totals = totals_of(row);
    GroupSum total = *totals++ = {0, 0};
    for (int time = spectra_.begin; time < spectra_.end; time += kAtOnce, totals += kAtOnce) {
      GroupSum own[kAtOnce];
      for (int i = 0; i < kAtOnce; ++i)
        own[i] = sums[Index{time + i < spectra_.end ? time + i : time} * kGroups];
      for (int i = 0; i < kAtOnce; ++i) {
        if (time + i < spectra_.end) totals[i] = total = total + own[i];
      }
    }
  }

  // A row's total over as many of the spectra before `time` as lie in the patch.
  BEAMSIFT_KERNEL GroupSum before(int row, int time) const {
    return totals_of(row)[std::max(std::min(time, spectra_.end) - spectra_.begin, 0)];
  }
  BEAMSIFT_KERNEL GroupSum sum(int row, IntRange spectra) const {
    return before(row, spectra.end) - before(row, spectra.begin);
  }

  // The sum of term(sum, share, time) over the rows and spectra of a box.
  template <class Term>
  BEAMSIFT_KERNEL DelaySums sum_over(ChunkBox box, const Term& term) const {
    DelaySums total{0, 0, 0};
    room_.team.for_each(box.channels.size(), box.spectra.size(), [&](int i, int along) {
      const int row = box.channels.begin + i;
      const int time = box.spectra.begin + along;
      total = total + term(BoxSum::of(sum(row, {time, time + 1})), room_.scratch.shares[row], along);
    });
    return room_.team.combine(total, JoinBySum{});
  }

  // Extends each end of `own` by a quarter of it at a time, up to `limit`, while box_of(wing) is lit.
  template <class BoxOf>
  BEAMSIFT_KERNEL IntRange grown(IntRange own, IntRange limit, const BoxOf& box_of) const {
    const int step = (own.size() + 3) / 4;
    for (int side = 0; side < 2;) {
      const IntRange wing = IntRange{0, step}.shifted(side > 0 ? own.end : own.begin - step).within(limit);
      if (wing.empty() || total(box_of(wing)).power() < kWingSnr * kWingSnr) {
        ++side;
      } else {
        own = own.hull(wing);
      }
    }
    return own;
  }

  const TeamRoom<Team>& room_;
  const SuspectChunk& chunk_;
  IntRange spectra_;
  int pitch_;  // odd, so that the rows of one spectrum lie in different banks of a GPU's shared memory
  IntRange groups_;
  int step_;        // the channels in a row, but for the last of a group
  int group_rows_;  // in a group of the smaller size
  int extra_rows_;  // in one of the larger
  int rows_;
  GroupSum* totals_;  // [row][spectrum + 1]: running totals
};

}  // namespace beamsift
