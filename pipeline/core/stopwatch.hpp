#pragma once

#include <chrono>
#include <utility>

namespace beamsift {

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

  // Seconds since the last lap.
  double lap() {
    const auto before = std::exchange(start_, Clock::now());
    return std::chrono::duration<double>(start_ - before).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

// Seconds that each stage was busy, summed over its workers. Stages overlap, so these exceed the run time.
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
