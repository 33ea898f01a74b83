#pragma once

// The step of cleaning that finds the suspects in a cleaned chunk: bright boxes that no sweep fits better.
// They may be sparks, packets and radar pulses, in any part of the band. impulses.hpp decides which go.
//
// Boxes are taken out one after another, since each would disturb the examination of those near it. But a
// busy site has hundreds in a chunk, and most are brief. So the lone spikes (lone_spikes.hpp) go first, all
// at once, and the search for the rest goes in rounds. A round cuts the chunk into windows, and one team runs
// a SuspectFinder (finder.hpp) in each, all at the same time:
//
//     spectra     0       64      128     192           chunk
//     round 0     |-------|-------|-------|-- ... --------|
//     round 1     |---|-------|-------|------ ... ----|---|
//     round 2     |-------------------------- ... |-------|     longer windows
//     rounds 3, 4 |-------------------------- ... --------|     the whole chunk
//
// A team touches nothing outside its window. It leaves alone any box that it cannot examine within it, just
// as it leaves a burst, and the next round looks at all that is left afresh.

#include <array>

#include "pipeline/pulse/cleaning/alarms.hpp"

namespace beamsift {

struct ImpulseRound {
  int window;        // its spectra, or 0 for the whole chunk
  int shift;         // by which the windows start early
  int widest_alarm;  // wider ones wait for a later round
};

// A box may be left because of an impulse beside it that is only found later, so the whole chunk gets a
// second look. The other rounds are there for speed. Their windows start at multiples of kWordSpectra.
constexpr int kShortestWindow = 64;
constexpr std::array<ImpulseRound, 5> kImpulseRounds{{{kShortestWindow, 0, 4},
                                                      {kShortestWindow, kShortestWindow / 2, 4},
                                                      {512, 0, kWidestAlarm},
                                                      {0, 0, kWidestAlarm},
                                                      {0, 0, kWidestAlarm}}};

// A box is examined in a patch (patch.hpp) of at most this many rows.
constexpr int kMostPatchRows = 105;

struct ImpulseSuspect {
  SampleBox box;     // where it is brightest
  SampleBox region;  // what is to be removed
  Index samples;     // of those, how many are present and in no earlier suspect
  int order;  // sorts a beam's suspects: lone spikes, then by round, by window, and then as they were found
  float snr;  // of `box`
  bool sure;  // it is interference; the search says so only if its delay alone proves that
  bool cut;   // the chunk's edge may have cut it short, so its shape proves nothing
};

// One round of the search in a group of beams. All pointers are to the back end's memory.
struct ImpulseSearch {
  // In a round, a window may yield one suspect for this many of its spectra. Any more wait for the next round
  // or are left to the fit.
  static constexpr int kSpectraPerSuspect = 2;

  ChunkSamples cleaned;
  ChannelRows rows;
  Alarms alarms;
  const double* share_totals;  // see SuspectChunk
  double sure_delay;           // a delay that is surely under this is too short for the sky
  bool takes_cut;              // whether a box at the chunk's edge may be a suspect
  GroupSum* wide_sums;         // [beam][spectrum]
  GroupSum* wide_totals;       // [beam][wide_totals_in()]
  ImpulseSuspect* suspects;    // of all beams and rounds, in no order; room for most_suspects() for each beam
  int* suspect_count;
  int number;  // of the round
  ImpulseRound round;

  // Before the rounds, each spectrum may yield a lone spike.
  static Index most_suspects(int chunk) {
    return chunk + Index{kImpulseRounds.size()} * chunk / kSpectraPerSuspect;
  }
  // A row of a patch needs up to two totals more than its window has spectra.
  BEAMSIFT_KERNEL static Index wide_totals_before(int channels, Index window, Index spectrum) {
    return (channels < kMostPatchRows ? channels : kMostPatchRows) * (spectrum + 2 * window);
  }
  BEAMSIFT_KERNEL static Index wide_totals_in(int channels, int chunk) {
    return wide_totals_before(channels, chunk / kShortestWindow + 1, chunk);
  }

  BEAMSIFT_KERNEL int window_spectra() const { return round.window > 0 ? round.window : cleaned.chunk; }
  // The windows of one beam.
  BEAMSIFT_KERNEL int windows() const {
    return static_cast<int>(ceil_div(cleaned.chunk + round.shift, window_spectra()));
  }
};

}  // namespace beamsift
