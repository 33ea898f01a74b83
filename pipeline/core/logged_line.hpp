#pragma once

#include <cmath>
#include <optional>

#include "pipeline/core/candidate.hpp"

namespace beamsift {

// A line of candidates.jsonl, read back. Numbers that it lacks are NaN.
struct LoggedLine {
  bool pulse() const { return kind == "pulse"; }
  bool candidate() const { return verdict == "candidate"; }
  // The beam whose samples show it best. A line of the beams' mean may list none.
  std::optional<Index> best_beam() const {
    if (beam || beams.empty()) return beam;
    return std::ranges::max(beams, {}, &BeamSnr::snr).beam;
  }

  std::string id;
  std::string observation;
  std::string kind;
  std::string verdict;
  std::string reason;
  std::string source;
  std::string utc;
  std::string track_id;
  std::optional<Index> beam;  // none for the mean
  std::vector<BeamSnr> beams;
  double snr = NAN;
  double ra_deg = NAN;
  double dec_deg = NAN;
  double time_s = NAN;
  double mjd = NAN;
  double frequency_mhz = NAN;
  double drift_hz_s = NAN;
  double width_hz = NAN;
  double duration_s = NAN;
  double on_from_s = NAN;
  double on_until_s = NAN;
  double dm = NAN;
  double width_s = NAN;
  double band_low_mhz = NAN;
  double band_high_mhz = NAN;
  double valid_fraction = NAN;
};

}  // namespace beamsift
