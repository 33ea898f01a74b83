#pragma once

// A small piece of a cleaned chunk, in which a team (team.hpp) examines one bright box.

#include "pipeline/pulse/cleaning/box_sums.hpp"

namespace beamsift {

// One beam's cleaned chunk, as the search for impulses sees it. The search takes each suspect out of
// `groups`, and marks its samples in `rows.missing`. The cleaned samples themselves stay as they are.
struct SuspectChunk {
  ChunkSamples cleaned;
  ChannelRows rows;
  int beam;
  GroupSum* groups;  // [spectrum][group]
  // For each channel and for the end of the band, the sum of the shares (dispersion.hpp) of the channels
  // below it.
  const double* share_totals;

  BEAMSIFT_KERNEL Index item(Index channel) const { return Index{beam} * cleaned.channels + channel; }
  BEAMSIFT_KERNEL Range channels_of(Range some) const { return channels_of_groups(cleaned.channels, some); }

  // These two are as in Dispersion.
  BEAMSIFT_KERNEL double mean_share(Range channels) const {
    return (share_totals[channels.end] - share_totals[channels.begin]) / static_cast<double>(channels.size());
  }
  BEAMSIFT_KERNEL double share_per_channel(Range channels) const {
    const Range around = channels.widened(1).within({0, cleaned.channels});
    return (mean_share({around.begin, around.begin + 1}) - mean_share({around.end - 1, around.end})) /
           static_cast<double>(around.size() - 1);
  }

  // So many spectra of a channel are read at once.
  static constexpr int kRead = 8;
  struct Sums {
    int sums[kRead];  // in the unit of the cleaned samples
    int counts[kRead];

    BEAMSIFT_KERNEL GroupSum at(int i) const {
      return {static_cast<float>(sums[i]) / kHistorySigma, static_cast<float>(counts[i])};
    }
  };

  // Sums some channels of one group, without the suspects, in each of the kRead spectra from a multiple of
  // kRead.
  BEAMSIFT_KERNEL Sums sum_channels(Range channels, int time) const {
    struct alignas(2 * kRead) Samples {
      std::int16_t at[kRead];
    };
    Sums total{};
    for (Index channel = channels.begin; channel < channels.end; ++channel) {
      const Samples samples = *reinterpret_cast<const Samples*>(cleaned.row(beam, channel) + time);
      const std::uint32_t missing = rows.missing_from(item(channel), time);
      for (int i = 0; i < kRead; ++i) {
        const int present = static_cast<int>(samples.at[i] != kAbsent) & static_cast<int>(~missing >> i);
        total.sums[i] += samples.at[i] & -present;
        total.counts[i] += present;
      }
    }
    return total;
  }
};

// Each row is the time series of some neighbouring channels. The rows adjoin, by rising frequency, and all
// cover the same spectra. A box is a Region whose `channels` count rows, and whose spectra are the chunk's.
// A team has one patch at a time, and all of its threads call each function together.
template <class Team>
class ChunkPatch {
 public:
  // Reads those spectra around a box of `groups`. The room and the chunk must outlive the patch.
  BEAMSIFT_KERNEL ChunkPatch(const TeamRoom<Team>& room, const SuspectChunk& chunk, Range spectra,
                             Range groups)
      : room_(room), chunk_(chunk), spectra_(spectra), pitch_(static_cast<int>(spectra.size() + 1) | 1) {
    const bool narrow = groups.size() <= kNarrowGroups;
    groups_ = groups.widened(narrow ? groups.size() : Index{kGroups}).within({0, kGroups});
    step_ = static_cast<int>(narrow ? ceil_div(chunk.channels_of(groups_).size(), kNarrowRows)
                                    : Index{chunk.cleaned.channels});
    rows_ = first_row(groups_.end);
    totals_ = rows_ * pitch_ <= TeamScratch::kTotals ? room.scratch.totals : room.wide_totals;
    if (narrow) prefetch_channels();
    lay_out_rows();
    narrow ? read_channels() : read_groups();
    room_.team.sync();
    room_.team.for_each(rows_, [&](int row) { add_up(totals_of(row)); });
    room_.team.sync();
  }

  BEAMSIFT_KERNEL Range rows() const { return {0, rows_}; }
  BEAMSIFT_KERNEL Range rows_of(Range groups) const {
    const Range own = groups.within(groups_);
    return {first_row(own.begin), first_row(own.end)};
  }
  BEAMSIFT_KERNEL Range channels_of(Range rows) const {
    return {room_.scratch.edges[rows.begin], room_.scratch.edges[rows.end]};
  }

  // The sum of a box that lies in the patch.
  BEAMSIFT_KERNEL BoxSum total(Region box) const {
    BoxSum own{0, 0};
    room_.team.for_each(static_cast<int>(box.channels.size()),
                        [&](int i) { own = own + sum(box.channels.begin + i, box.spectra); });
    return room_.team.combine(own, JoinBySum{});
  }

  // Moves a box to its best rows among `allowed`, and then to its best spectra nearby.
  BEAMSIFT_KERNEL Region refined(Range spectra, Range allowed) const {
    const Range best = room_.brightest_run(allowed, [&](Index row) { return sum(row, spectra); });
    return {room_.brightest_run(spectra.widened(spectra.size() / 2 + 1).within(spectra_),
                                [&](Index time) {
                                  return sum_along<Team>(best, [&](int row) {
                                    return sum(row, {time, time + 1});
                                  });
                                }),
            best};
  }

  // Extends a box over the spectra and rows beside it that are still lit, and by one more spectrum at each
  // end.
  BEAMSIFT_KERNEL Region with_wings(Region box) const {
    box.spectra =
        grown(box.spectra, box.spectra.widened(box.spectra.size() + 1).within(spectra_), [&](Range wing) {
          return Region{wing, box.channels};
        });
    box.channels = grown(box.channels, rows(), [&](Range wing) { return Region{box.spectra, wing}; });
    box.spectra = box.spectra.widened(1).within(spectra_);
    return box;
  }

  // How much higher an S/N squared a sweep through the box has, upwards or downwards, than any box at the
  // same time. The sweep may go on beyond the box's rows.
  //
  // Each track has one delay, and either the box's rows or three times as many. Along each, the best boxcar
  // is sought that is no wider than the box, in at most kBoxSteps steps and one more at each end.
  BEAMSIFT_KERNEL double sweep_gain(Region box) const {
    // The best box of a sweep is about as wide as the sweep across its rows, or as the pulse if that is more.
    // So the sweeps that are tried are 1, 2, 3 and 4 times this, in the box's widths, but for the third,
    // which is the width itself.
    constexpr double kLeastSweep = 0.35;
    constexpr int kMostSweeps = 4;
    constexpr int kDelays = 2 * kMostSweeps + 1;
    constexpr int kBoxSteps = 16;
    constexpr int kEnds = kBoxSteps + 3;
    static_assert(2 * kDelays * kEnds <= TeamScratch::kSums);
    const Range channels = channels_of(box.channels);
    const double across = chunk_.share_per_channel(channels) * static_cast<double>(channels.size());
    const double unit = static_cast<double>(box.spectra.size()) / across;
    const double pivot = chunk_.mean_share(channels);
    const Index step = ceil_div(box.spectra.size(), kBoxSteps);
    const Range starts = box.spectra.widened(step);
    const auto steps = static_cast<int>(ceil_div(starts.size(), step));
    GroupSum* totals = room_.scratch.sums;  // [track][steps from the start]
    room_.team.for_each(2 * kDelays, steps + 1, [&](int track, int end) {
      const int sweeps = track % kDelays - kMostSweeps;
      const double delay = unit * (sweeps * sweeps == 9 ? sweeps / 3.0 : kLeastSweep * sweeps);
      const Range band = box.channels.widened(track < kDelays ? 0 : box.channels.size()).within(rows());
      totals[track * kEnds + end] = sum_along<Team>(end > 0 ? band : Range{}, [&](int row) {
                                      const double shift = delay * (room_.scratch.shares[row] - pivot);
                                      const Index first =
                                          starts.begin + static_cast<int>(shift + copysign(0.5, shift));
                                      return sum(row, {first, first + end * step});
                                    }).rounded();
    });
    room_.team.sync();
    double swept = 0;
    double level = 0;
    room_.team.for_each(2 * kDelays, steps, [&](int track, int begin) {
      const bool flat = track % kDelays == kMostSweeps;
      double best = flat ? level : swept;
      for (int end = begin + 1; end <= steps; ++end) {
        const BoxSum boxcar =
            BoxSum::of(totals[track * kEnds + end]) - BoxSum::of(totals[track * kEnds + begin]);
        if (boxcar.beats(best)) best = boxcar.power();
      }
      level = flat ? best : level;
      swept = flat ? swept : best;
    });
    swept = room_.team.combine(swept, JoinByMost{});
    return swept - room_.team.combine(level, JoinByMost{});
  }

  struct Delay {
    double spectra;  // across the whole band
    double error;
  };

  // The dispersion delay that the rows' mean arrival times show. It is NaN if too few rows are lit. It is the
  // slope of a least-squares line through those times against the rows' shares, each weighted by the row's
  // sum.
  BEAMSIFT_KERNEL Delay delay(Region box) const {
    if (box.channels.size() < 2) return {NAN, NAN};
    const Range window = box.spectra.widened(ceil_div(box.spectra.size(), 2)).within(spectra_);
    const auto [power, shares, times] =
        sum_over({window, box.channels}, [](BoxSum own, double share, double time) {
          return Three{own.sum, own.sum * share, own.sum * time};
        });
    if (power <= 0) return {NAN, NAN};
    const auto [spread, covariance, variance] = sum_over(
        {window, box.channels},
        [mean_share = shares / power, mean_time = times / power](BoxSum own, double share, double time) {
          const double lever = share - mean_share;
          const double weight = lever * (time - mean_time);
          return Three{own.sum * lever * lever, own.sum * weight, own.count * weight * weight};
        });
    return spread > 0 ? Delay{covariance / spread, sqrt(variance) / spread} : Delay{NAN, NAN};
  }

 private:
  // A box of up to kNarrowGroups groups is examined channel by channel, with as many groups again on either
  // side. Their channels are cut into kNarrowRows rows, and each group may add one, since no row crosses the
  // edge of a group. A wider box has a row for each group of the band.
  static constexpr Index kNarrowGroups = 3;
  static constexpr Index kNarrowRows = 96;
  static_assert(kNarrowRows + 3 * kNarrowGroups <= kMostPatchRows);

  struct Three {
    double first;
    double second;
    double third;

    BEAMSIFT_KERNEL Three operator+(Three other) const {
      return {first + other.first, second + other.second, third + other.third};
    }
  };

  BEAMSIFT_KERNEL GroupSum* totals_of(int row) const { return totals_ + Index{row} * pitch_; }

  // How many rows lie below a group. Groups have only two sizes, which differ by one channel.
  BEAMSIFT_KERNEL int first_row(Index group) const {
    const int size = chunk_.cleaned.channels / kGroups;
    const auto groups = static_cast<int>(group - groups_.begin);
    const int larger = static_cast<int>(chunk_.channels_of({groups_.begin, group}).size()) - groups * size;
    return (groups - larger) * ((size + step_ - 1) / step_) + larger * (size / step_ + 1);
  }

  BEAMSIFT_KERNEL void lay_out_rows() const {
    int* edges = room_.scratch.edges;
    room_.team.for_each(static_cast<int>(groups_.size()), [&](int i) {
      const Range channels = chunk_.channels_of(Range{i, i + 1}.shifted(groups_.begin));
      int row = first_row(groups_.begin + i);
      for (auto edge = static_cast<int>(channels.begin); edge < channels.end; edge += step_)
        edges[row++] = edge;
      if (i + 1 == groups_.size()) edges[rows_] = static_cast<int>(channels.end);
    });
    room_.team.sync();
    room_.team.for_each(rows_, [&](int row) {
      room_.scratch.shares[row] = chunk_.mean_share(channels_of({row, row + 1}));
    });
  }

  // The first spectrum in each cache line of each channel is enough.
  BEAMSIFT_KERNEL void prefetch_channels() const {
    constexpr int kLineSpectra = 32;
    const Range channels = chunk_.channels_of(groups_);
    const Range lines = spectra_.blocks(kLineSpectra);
    room_.team.for_each(
        static_cast<int>(channels.size()), static_cast<int>(lines.size()), [&](int i, int line) {
          const Index time = (lines.begin + line) * kLineSpectra;
          room_.team.prefetch(chunk_.cleaned.row(chunk_.beam, channels.begin + i) + time);
          room_.team.prefetch(chunk_.rows.missing_in(chunk_.item(channels.begin + i)) + time / kWordSpectra);
        });
  }

  // These two put each spectrum's sum where add_up() will leave the total up to and including it.
  BEAMSIFT_KERNEL void read_channels() const {
    constexpr int kRead = SuspectChunk::kRead;
    const Range reads = spectra_.blocks(kRead);
    room_.team.for_each(rows_, static_cast<int>(reads.size()), [&](int row, int read) {
      const int time = static_cast<int>(reads.begin + read) * kRead;
      const SuspectChunk::Sums sums = chunk_.sum_channels(channels_of({row, row + 1}), time);
      const int first = time - static_cast<int>(spectra_.begin);
      const auto size = static_cast<int>(spectra_.size());
      for (int i = 0; i < kRead; ++i) {
        if (first + i >= 0 && first + i < size) totals_of(row)[1 + first + i] = sums.at(i);
      }
    });
  }
  BEAMSIFT_KERNEL void read_groups() const {
    room_.team.for_each(static_cast<int>(spectra_.size()), rows_, [&](int time, int row) {
      // A band of few channels has groups with none, and so with no row.
      const int channels = chunk_.cleaned.channels;
      const int group = channels >= kGroups ? row : ((row + 1) * kGroups - 1) / channels;
      totals_of(row)[1 + time] = chunk_.groups[(spectra_.begin + time) * kGroups + group];
    });
  }

  // Makes a row's running totals. Several sums are read before any is written, so that their loads overlap.
  BEAMSIFT_KERNEL void add_up(GroupSum* row) const {
    constexpr int kAtOnce = Team::kAtOnce * Team::kAtOnce;
    const auto size = static_cast<int>(spectra_.size());
    GroupSum total{0, 0};
    *row++ = total;
    for (int first = 0; first < size; first += kAtOnce) {
      GroupSum own[kAtOnce];
      for (int i = 0; i < kAtOnce; ++i) own[i] = row[first + i < size ? first + i : first];
      for (int i = 0; i < kAtOnce; ++i) {
        total = {total.sum + own[i].sum, total.count + own[i].count};
        if (first + i < size) row[first + i] = total;
      }
    }
  }

  // One thread's sum of as much of those spectra of a row as lies in the patch.
  BEAMSIFT_KERNEL BoxSum sum(Index row, Range spectra) const {
    const GroupSum* totals = totals_of(static_cast<int>(row));
    const auto before = [&](Index time) {
      const auto place = static_cast<int>(time - spectra_.begin);
      const auto size = static_cast<int>(spectra_.end - spectra_.begin);
      return totals[place < 0 ? 0 : (place < size ? place : size)];
    };
    const GroupSum end = before(spectra.end);
    const GroupSum begin = before(spectra.begin);
    return {end.sum - begin.sum, end.count - begin.count};
  }

  // The sum of term(sum, share, time) over the rows and spectra of a box.
  template <class Term>
  BEAMSIFT_KERNEL Three sum_over(Region box, const Term& term) const {
    Three total{0, 0, 0};
    room_.team.for_each(static_cast<int>(box.channels.size()), static_cast<int>(box.spectra.size()),
                        [&](int i, int along) {
                          const Index row = box.channels.begin + i;
                          const Index time = box.spectra.begin + along;
                          total = total + term(sum(row, {time, time + 1}), room_.scratch.shares[row], along);
                        });
    return room_.team.combine(total, JoinBySum{});
  }

  // Extends each end of `own` by a quarter of it at a time, up to `limit`, while box_of(wing) is lit.
  template <class BoxOf>
  BEAMSIFT_KERNEL Range grown(Range own, Range limit, const BoxOf& box_of) const {
    // A wing is taken from this S/N on, which noise gives to one in 44.
    constexpr double kLitSnr = 2;
    const Index step = ceil_div(own.size(), 4);
    for (int side = 0; side < 2;) {
      const Range wing = Range{0, step}.shifted(side > 0 ? own.end : own.begin - step).within(limit);
      if (wing.empty() || total(box_of(wing)).power() < kLitSnr * kLitSnr) {
        ++side;
      } else {
        own = own.hull(wing);
      }
    }
    return own;
  }

  const TeamRoom<Team>& room_;
  const SuspectChunk& chunk_;
  Range spectra_;
  int pitch_;  // odd, so that the rows of one spectrum lie in different banks of a GPU's shared memory
  Range groups_;
  int step_;  // the channels in a row, but for the last of a group
  int rows_;
  GroupSum* totals_;  // [row][spectrum + 1]: running totals
};

}  // namespace beamsift
