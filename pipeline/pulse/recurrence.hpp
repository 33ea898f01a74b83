#pragma once

// Interference repeats. A band that has lit up many times in the last minute is evidence that no single fit
// has, so cleaning and the fit both keep count of what they took for interference.

#include <array>
#include <deque>

#include "pipeline/pulse/plan.hpp"

namespace beamsift {

// One brief signal. Its time and width are in spectra.
struct Blip {
  double time = 0;
  double width = 1;
  Range channels;
  double snr = 0;  // only an impulse that cleaning removed has one
};

// The recent blips of one beam.
class Recurrence {
 public:
  explicit Recurrence(const PulsePlan& plan);

  void add(const Blip& blip);
  // How many blips like this one there have been. It stops counting at `enough`.
  Index count(const Blip& blip, Index enough) const;

 private:
  // So many blips are compared at once, in vectors.
  static constexpr Index kAbreast = 16;
  struct Block {
    std::array<float, kAbreast> widths;
    std::array<float, kAbreast> begins;
    std::array<float, kAbreast> ends;
    std::array<float, kAbreast> lags;  // behind `time`
    double time;                       // of its first blip
  };

  double memory_;  // both in spectra
  double chunk_;   // a chunk's blips come in any order
  std::deque<Block> blocks_;
  Range remembered_;  // the blips that are not forgotten, counted from the start of the first block
};

}  // namespace beamsift
