#pragma once

// The pictures that beamsift draws. Each function returns the bytes of a PNG file. They show the samples as
// they were recorded, with no cleaning or cancelling, but without the channels of a candidate's mask.
// docs/pictures.md describes them.

#include "io/logs/logged_observation.hpp"
#include "pipeline/cutout/excerpt.hpp"

namespace beamsift::io {

// How the user wants a candidate drawn. What is not set suits its width and its S/N.
struct PlotView {
  bool is_default() const { return !zoom && !dm && !resolution_s && !resolution_mhz; }

  std::optional<double> zoom;  // by which a pulse's axis of time, or a tone's of frequency, is made shorter
  std::optional<double> dm;    // at which a pulse is dedispersed
  // Of the waterfall's cells.
  std::optional<double> resolution_s;
  std::optional<double> resolution_mhz;
};
// The names are the keys of the page's query.
Fields fields_of(PlotView& view);
// Sets the field of that name from the user's text. Throws UsageError for a wrong name or value.
void set_view(PlotView& view, const std::string& name, const std::string& text);

// Draws a candidate from the samples that hold it. Throws InputError if none of them can be read.
using CandidatePlot = std::string(const LoggedObservation&, const Candidate&, Source&, const PlotView&);
// Shows the profile, the dedispersed waterfall, the spectrum, S/N by DM and time, and S/N by beam.
CandidatePlot plot_pulse;
// Shows the waterfall with the track, the spectrum with the drift taken out, and S/N by beam.
CandidatePlot plot_tone;
// Draws a candidate as its kind of search does, from its cut-out or else its input. `directory` is the output
// folder. Throws InputError if the samples cannot be had, or the kind has no plot.
std::string plot_candidate(const std::filesystem::path& directory, const LoggedObservation& observation,
                           const Candidate& candidate, const PlotView& view = {});

// One scan of a cadence.
struct StackedScan {
  std::string caption;
  std::shared_ptr<Source> source;  // null if the scan's samples cannot be had
  // The signal's track: it has `frequency_mhz` at `mjd`, which is the middle of a window's first spectrum.
  double mjd;
  double frequency_mhz;
  double drift_hz_s;
  double duration_s;
};
// Stacks the scans' waterfalls on one frequency axis. `width_hz` is the signal's. There must be at least one
// scan.
std::string plot_cadence(const std::string& title, const std::string& note, double width_hz,
                         std::span<const StackedScan> scans);

// Gathers one observation's candidates in bounded memory, and draws them as dots.
class Overview {
 public:
  void add(const Candidate& candidate);
  // `record` is the observation's, in that output folder. The picture also has its bandpass, if its input can
  // still be read, and what its search left out.
  std::string plot(const std::filesystem::path& directory, const Json& record) const;

 private:
  struct Mark {
    double snr;
    double time_s;
    double slant;  // DM or drift
    double frequency_mhz;
  };

  // The strongest candidates of each verdict, as heaps with the weakest on top.
  std::array<std::vector<Mark>, 3> marks_;
  std::array<Index, 3> counts_{};
  std::map<Index, Index> by_beam_;
};

}  // namespace beamsift::io
