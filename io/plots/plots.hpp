#pragma once

// The pictures, as PNG. They show the samples as they were recorded, with no cleaning or cancelling.

#include "io/logs/logged_observation.hpp"
#include "pipeline/cutout/excerpt.hpp"

namespace beamsift::io {

// Draws a candidate from the samples of its cut-out's region.
using CandidatePlot = std::string(const LoggedObservation&, const Candidate&, const Excerpt&);
// Shows the profile, the dedispersed waterfall, S/N by DM and time, and S/N by beam.
CandidatePlot plot_pulse;
// Shows the waterfall with the track, the spectrum with the drift taken out, and S/N by beam.
CandidatePlot plot_tone;
// Either, from the line's cut-out or its input. Throws InputError if it has neither.
std::string plot_candidate(const std::filesystem::path& directory, const LoggedObservation& observation,
                           const Candidate& candidate);

// One scan of a cadence.
struct StackedScan {
  std::string caption;
  std::shared_ptr<Source> source;  // may be null
  // The signal's track, from the middle of a window's first spectrum.
  double mjd;
  double frequency_mhz;
  double drift_hz_s;
  double duration_s;
};
std::string plot_cadence(const std::string& title, const std::string& note, double width_hz,
                         std::span<const StackedScan> scans);

// Gathers one observation's lines, in bounded memory.
class Overview {
 public:
  void add(const Candidate& candidate);
  std::string plot(const LoggedObservation& observation) const;

 private:
  struct Mark {
    double snr;
    double time_s;
    double slant;  // DM or drift
    double frequency_mhz;
  };

  // The strongest of each verdict, as heaps.
  std::array<std::vector<Mark>, 3> marks_;
  std::array<Index, 3> counts_{};
  std::map<Index, Index> by_beam_;
};

}  // namespace beamsift::io
