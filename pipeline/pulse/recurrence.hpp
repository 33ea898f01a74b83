#pragma once

// Interference repeats. A band that has lit up many times in the last minute is evidence that no single fit
// has, so cleaning and the fit both keep count of what they took for interference.

#include <utility>
#include <vector>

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
    times_.push_back(blip.time);
    shapes_.push_back(shape_of(blip));
    while (times_.size() - oldest_ > kMostBlips || times_[oldest_] < blip.time - memory_ - chunk_) ++oldest_;
    if (oldest_ < kMostBlips / 2) return;
    times_.erase(times_.begin(), times_.begin() + static_cast<Index>(oldest_));
    shapes_.erase(shapes_.begin(), shapes_.begin() + static_cast<Index>(std::exchange(oldest_, 0)));
  }

  // How many blips like this one there have been. It stops counting at `enough`.
  Index count(const Blip& blip, Index enough) const {
    const Shape own = shape_of(blip);
    Index found = 0;
    for (std::size_t i = times_.size(); i-- > oldest_ && found < enough;) {
      // Few are alike, so one test of all the margins is well predicted.
      const Shape& old = shapes_[i];
      const float shared = std::min(old.end, own.end) - std::max(old.begin, own.begin);
      if (std::min({kLikeness * old.width - own.width, kLikeness * own.width - old.width,
                    kLikeness * shared - std::max(old.channels, own.channels)}) >= 0)
        found += std::abs(times_[i] - blip.time) < memory_ ? 1 : 0;
    }
    return found;
  }

 private:
  // Two blips are alike if their widths are within this factor, and if they share that part of the wider
  // band. This and the length of the memory are judgements, not measurements.
  static constexpr float kLikeness = 3;
  static constexpr double kMemoryS = 60;
  // This bounds the memory at 96 KiB for a beam, and the time of a count.
  static constexpr std::size_t kMostBlips = 2048;

  struct Shape {
    float width;
    float begin;
    float end;
    float channels;
  };
  static Shape shape_of(const Blip& blip) {
    return {static_cast<float>(blip.width), static_cast<float>(blip.channels.begin),
            static_cast<float>(blip.channels.end), static_cast<float>(blip.channels.size())};
  }

  double memory_;  // both in spectra
  double chunk_;   // a chunk's blips come in any order
  std::vector<double> times_;
  std::vector<Shape> shapes_;
  std::size_t oldest_ = 0;  // the blips before this are forgotten
};

}  // namespace beamsift
