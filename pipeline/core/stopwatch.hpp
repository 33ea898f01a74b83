#pragma once

// Elapsed time, by a clock that never jumps, and the time that each stage of a search took.

#include <chrono>
#include <utility>

namespace beamsift {

using Instant = std::chrono::steady_clock::time_point;

inline Instant time_now() { return std::chrono::steady_clock::now(); }
inline double seconds_between(Instant from, Instant to) {
  return std::chrono::duration<double>(to - from).count();
}

// Starts when it is made.
class Stopwatch {
 public:
  // The time since the start, or since the latest lap().
  double seconds() const { return seconds_between(start_, time_now()); }

  // Returns seconds(), and starts again from zero.
  double lap() {
    const Instant before = std::exchange(start_, time_now());
    return seconds_between(before, start_);
  }

 private:
  Instant start_ = time_now();
};

// The seconds for which each stage was busy, summed over its threads. Stages overlap, so the total may exceed
// the run time.
struct StageTimes {
  double read = 0;
  double upload = 0;
  double calibrate = 0;
  double search = 0;
  double refine = 0;
  double sift = 0;

  StageTimes& operator+=(const StageTimes& other) {
    read += other.read;
    upload += other.upload;
    calibrate += other.calibrate;
    search += other.search;
    refine += other.refine;
    sift += other.sift;
    return *this;
  }
};

}  // namespace beamsift
