#pragma once

// Interference repeats. A band that has lit up many times in the last minute is evidence that no single fit
// has, so cleaning and the fit both keep count of what they took for interference.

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
  explicit Recurrence(const PulsePlan& plan)
      : memory_(kMemoryS / plan.header.spectrum_s), chunk_(plan.chunk) {}

  void add(const Blip& blip) {
    blips_.push_back(blip);
    while (blips_.size() > kMostBlips || blips_.front().time < blip.time - memory_ - chunk_)
      blips_.pop_front();
  }

  // How many blips like this one there have been. It stops counting at `enough`.
  Index count(const Blip& blip, Index enough) const {
    Index found = 0;
    for (auto old = blips_.rbegin(); old != blips_.rend() && found < enough; ++old) {
      const bool alike = kLikeness * old->width >= blip.width && kLikeness * blip.width >= old->width &&
                         kLikeness * old->channels.within(blip.channels).size() >=
                             std::max(old->channels.size(), blip.channels.size());
      found += alike && std::abs(old->time - blip.time) < memory_ ? 1 : 0;
    }
    return found;
  }

 private:
  // Two blips are alike if their widths are within this factor, and if they share that part of the wider
  // band. This and the length of the memory are judgements, not measurements.
  static constexpr int kLikeness = 3;
  static constexpr double kMemoryS = 60;
  // This bounds the memory at 64 KiB for a beam, and the time of a count.
  static constexpr std::size_t kMostBlips = 2048;

  double memory_;  // both in spectra
  double chunk_;   // a chunk's blips come in any order
  std::deque<Blip> blips_;
};

}  // namespace beamsift
