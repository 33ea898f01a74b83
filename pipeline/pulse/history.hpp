#pragma once

// The cleaned samples that the pulse search keeps, and the operations on them.

#include <cmath>
#include <cstdint>

#include "pipeline/samples/encoding.hpp"

namespace beamsift {

// A ring of `length` samples for each channel. The length is a whole number of chunks.
struct HistoryLevel {
  Index offset;
  int length;
  int pitch;
};

// [beam][level][channel][time], by rising frequency. A sample of level k covers 2^k spectra. Coarser
// levels reach further back, so a track of any DM is held at a resolution well under its smearing.
struct History {
  Code* samples;
  Index beam_samples;
  const HistoryLevel* levels;
  int level_count;
  int beams;
  int channels;
  int chunk;
  Index end;  // the spectra stored so far
  int spare;  // the oldest spectra of each ring, which the next chunk may already have replaced

  BEAMSIFT_KERNEL Code* ring(Index beam, int level, Index channel) const {
    return samples + beam * beam_samples + levels[level].offset + channel * levels[level].pitch;
  }
  BEAMSIFT_KERNEL Range held(int level) const {
    const Index newest = end >> level;
    const Index length = levels[level].length - (spare >> level);
    return {newest > length ? newest - length : 0, newest};
  }
  // Where the newest chunk starts in a ring.
  BEAMSIFT_KERNEL int newest_chunk(int level) const {
    return static_cast<int>(((end - chunk) >> level) % levels[level].length);
  }
};

// Each channel's delay, as a share of the lowest channel's, has this many binary places.
constexpr int kShareBits = 31;
constexpr int kDelayBits = 8;

// A dedispersed series of one level: sample i adds sample `first` + i + delay of each channel.
struct SeriesRequest {
  Index first;
  std::uint64_t delay;  // the lowest channel's delay in samples, with kDelayBits binary places
  int beam;
  int level;
  int begin;  // channels
  int end;
  int length;
};

struct SeriesSample {
  int sum;
  int count;  // of the samples that were present
};

constexpr int kSeriesSection = 32;

// Nested-loop expansion over requests and their sections. Section c is written from samples[c *
// kSeriesSection].
struct SeriesSums {
  History history;
  const std::uint32_t* shares;
  const SeriesRequest* requests;
  const Index* offsets;  // the exclusive scan of each request's sections
  Index request_count;
  Index section_count;
  SeriesSample* samples;

  BEAMSIFT_KERNEL int channel_delay(const SeriesRequest& request, int channel) const {
    constexpr int kBits = kShareBits + kDelayBits;
    return static_cast<int>((shares[channel] * request.delay + (std::uint64_t{1} << (kBits - 1))) >> kBits);
  }
};

// A track to take out of the history. Times are spectra at the highest channel.
struct Erasure {
  double from;
  double until;
  double delay;
  int beam;
  int level;  // coarser levels are rebuilt from this one, so that they lose the track and no more
  int begin;  // channels
  int end;
};

struct Erasures {
  History history;
  const std::uint32_t* shares;
  const Erasure* erasures;
  Index count;

  // Does every `step`-th sample from `offset`. `meet` waits for the others who share the channel.
  template <class Meet>
  BEAMSIFT_KERNEL void apply(Index beam, int channel, int offset, int step, const Meet& meet) const {
    constexpr double kUnit = 1.0 / (std::uint64_t{1} << kShareBits);
    const int above = channel + 1 < history.channels ? channel + 1 : channel;
    for (const Erasure* erasure = erasures; erasure < erasures + count; ++erasure) {
      if (erasure->beam != beam || channel < erasure->begin || channel >= erasure->end) continue;
      const double delay = erasure->delay * kUnit * shares[channel];
      const double smear = 0.5 * erasure->delay * kUnit * (shares[above - 1] - shares[above]);
      const Range spectra{static_cast<Index>(floor(erasure->from + delay - smear)),
                          static_cast<Index>(ceil(erasure->until + delay + smear))};
      for (int level = 0; level < history.level_count; ++level) {
        const Range times = spectra.blocks(Index{1} << level).within(history.held(level));
        Code* ring = history.ring(beam, level, channel);
        for (Index time = times.begin + offset; time < times.end; time += step)
          ring[time % history.levels[level].length] = rebuilt(*erasure, level, channel, time);
        meet();
      }
    }
  }

 private:
  BEAMSIFT_KERNEL Code rebuilt(const Erasure& erasure, int level, int channel, Index time) const {
    if (level <= erasure.level || !history.held(level - 1).contains(2 * time)) return kAbsentCode;
    const Code* pair =
        history.ring(erasure.beam, level - 1, channel) + 2 * time % history.levels[level - 1].length;
    return encode(merge_pair(decode(pair[0]), decode(pair[1])));
  }
};

}  // namespace beamsift
