#include "io/spead/dating.hpp"

namespace beamsift::io {
namespace {

// Data are live if their date is within this of their arrival. A beamformer's delay and the error of a
// machine's clock are seconds at most. A replay falls inside these 60 s by chance once in 2,700 times, since
// MeerKAT's timestamps take 45.7 hours to wrap.
constexpr double kLiveWithinS = 30;
// The year 2000. No telescope's counter has run for 30 years, so a timestamp that large counts from 1970.
constexpr double kEarliestUnixMjd = 51544;

}  // namespace

double machine_mjd(Instant moment) {
  const std::chrono::duration<double> since_1970 = std::chrono::system_clock::now().time_since_epoch();
  return kUnixEpochMjd + (since_1970.count() - seconds_between(moment, time_now())) / kDaySeconds;
}

Dating date_observation(const SpeadLayout& layout, Index timestamp, int bits, double arrival_mjd) {
  const double timestamp_s = static_cast<double>(timestamp) / layout.clock_hz;
  // A heap leaves its sender after its last spectrum, and during the next heap's time at the latest.
  const double live_epoch_mjd = arrival_mjd - (timestamp_s + layout.heap_s()) / kDaySeconds;
  const double tolerance_s = kLiveWithinS + layout.heap_s();
  const double age_s = (live_epoch_mjd - layout.epoch_mjd.value_or(kUnixEpochMjd)) * kDaySeconds;
  if (!layout.epoch_mjd) {
    const bool unix_time =
        kUnixEpochMjd + timestamp_s / kDaySeconds > kEarliestUnixMjd && age_s > -tolerance_s;
    return {unix_time ? kUnixEpochMjd : live_epoch_mjd};
  }
  const double wrap_s = std::ldexp(1.0, bits) / layout.clock_hz;
  const double wraps_s = std::max(std::round(age_s / wrap_s), 0.0) * wrap_s;
  if (std::abs(age_s - wraps_s) > tolerance_s) return {*layout.epoch_mjd, age_s};
  return {*layout.epoch_mjd + wraps_s / kDaySeconds};
}

}  // namespace beamsift::io
