#pragma once

// The fits' two operations on the history: summing along tracks, and erasing tracks. Pointers own nothing,
// and are to the back end's memory unless they are named `host`.

#include <cmath>
#include <cstdint>

#include "pipeline/pulse/compact_history.hpp"

namespace beamsift {

// Channels' delays are computed in fixed point, so that every back end rounds them alike. A channel's
// Dispersion::share() has kShareBits binary places, and a request's delay has kDelayBits.
constexpr int kShareBits = 31;
constexpr int kDelayBits = 8;

// Asks for a dedispersed time series from one level of one beam. For i below `length`, sample i of the series
// is the sum of sample `first + i + channel_delay(channel)` over the channels from `begin` up to `end`.
struct SeriesRequest {
  Index first;
  std::uint64_t delay;  // the lowest channel's delay in samples, with kDelayBits binary places
  int beam;
  int level;
  int begin;
  int end;
  int length;
  // Asks only for the total of the series, as one sample. The series must then fit one section, and have at
  // most kMostTotalled samples of single channels in it.
  bool totalled;

  // How many samples the answer has.
  BEAMSIFT_KERNEL int size() const { return totalled ? 1 : length; }
};

// So many 16-bit samples can be added in 32 bits.
constexpr Index kMostTotalled = 65536;

// One sample of such a series. Samples that are absent, or that the history does not hold, add nothing.
struct alignas(8) SeriesSample {
  int sum;    // one standard deviation of one channel is kHistorySigma
  int count;  // of the samples that were present
};

// A series is computed in sections of this many samples, one for each lane of a GPU's warp.
constexpr int kSeriesSection = 32;

// Requests that are summed together. A fit waits for each answer before it can ask again, so both come and go
// in host memory, and the samples are complete when PulseKernels::sum_series() returns.
struct SeriesSums {
  History history;
  CompactHistory compact;       // if it has levels, it is read instead
  const std::uint32_t* shares;  // [channel]
  const SeriesRequest* host_requests;
  const Index* host_offsets;  // [request]: where its answer starts in `host_samples`
  Index request_count;
  SeriesSample* host_samples;  // they must start as zeros

  // The channel's delay behind the highest, to the nearest sample of the request's level.
  BEAMSIFT_KERNEL int channel_delay(const SeriesRequest& request, int channel) const {
    constexpr int kBits = kShareBits + kDelayBits;
    return static_cast<int>((shares[channel] * request.delay + (std::uint64_t{1} << (kBits - 1))) >> kBits);
  }
};

// A track to take out of the history, so that a fitted pulse is not found again on the tracks that cross it.
// In the highest channel it covers the times from `from` to `until`. Those and the dispersion delay are in
// spectra.
struct Erasure {
  double from;
  double until;
  double delay;
  double smearing;  // the part of the delay that was not removed within each channel
  int beam;
  int level;  // levels up to this are blanked; coarser ones are rebuilt, to lose the track and no more
  int begin;  // channels
  int end;
};

// An erasure, once the history has had `stored` spectra. If it can be undone, it saves the samples of a plain
// history that it replaces, as [channel][level][time].
struct AppliedErasure : Erasure {
  Index stored;
  Index first_saved = -1;  // in Erasures::saved, or -1
  Index saved_pitch = 0;   // from one channel to the next
};

// One launch's erasures, which are applied in order.
struct Erasures {
  History history;
  CompactHistory compact;  // as in SeriesSums
  const std::uint32_t* shares;
  const AppliedErasure* erasures;
  Index count;
  Code* saved;
  // If this is set, they have been made before, and each only swaps its samples with those that it saved. In
  // reverse order that undoes them, and in order it then makes them again.
  bool swaps;

  // Applies all erasures to one channel of one beam, each widened by the channel's smearing. `step` threads
  // may share the channel, each with its own `offset` below `step`. `meet` must wait for all of them, because
  // each level is rebuilt from the one before.
  template <class Meet>
  BEAMSIFT_KERNEL void apply(Index beam, int channel, int offset, int step, const Meet& meet) const {
    constexpr double kUnit = 1.0 / (std::uint64_t{1} << kShareBits);
    const int above = channel + 1 < history.channels ? channel + 1 : channel;
    for (const AppliedErasure* erasure = erasures; erasure < erasures + count; ++erasure) {
      if (erasure->beam != beam || channel < erasure->begin || channel >= erasure->end) continue;
      const double delay = erasure->delay * kUnit * shares[channel];
      const double smear = 0.5 * erasure->smearing * kUnit * (shares[above - 1] - shares[above]);
      const Range spectra{static_cast<Index>(floor(erasure->from + delay - smear)),
                          static_cast<Index>(ceil(erasure->until + delay + smear))};
      if (compact.level_count > 0) {
        if (offset == 0) compact.erase(beam, channel, spectra);
        continue;
      }
      History then = history;
      then.end = erasure->stored;
      Index next_saved = erasure->first_saved + (channel - erasure->begin) * erasure->saved_pitch;
      for (int level = 0; level < history.level_count; ++level) {
        const Range times = spectra.blocks(Index{1} << level).within(then.held(level));
        Code* ring = history.ring(beam, level, channel);
        for (Index time = times.begin + offset; time < times.end; time += step) {
          Code& sample = ring[time % history.levels[level].length];
          const Index place = next_saved + time - times.begin;
          const Code replacement = swaps ? saved[place] : rebuilt(*erasure, level, channel, time);
          if (erasure->first_saved >= 0) saved[place] = sample;
          sample = replacement;
        }
        next_saved += times.size();
        meet();
      }
    }
  }

 private:
  // The new value of a sample that an erasure touches.
  BEAMSIFT_KERNEL Code rebuilt(const Erasure& erasure, int level, int channel, Index time) const {
    if (level <= erasure.level || !history.held(level - 1).contains(2 * time)) return kAbsentCode;
    const Code* pair =
        history.ring(erasure.beam, level - 1, channel) + 2 * time % history.levels[level - 1].length;
    return encode(merge_pair(decode(pair[0]), decode(pair[1])));
  }
};

}  // namespace beamsift
