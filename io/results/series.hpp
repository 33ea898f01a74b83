#pragma once

// The export `tim`: an observation's dedispersed time series, for searches of periodic signals. Each is
// written as SIGPROC's .tim, and as PRESTO's .dat and .inf. docs/candidates.md describes them.

#include "io/logs/logged_observation.hpp"
#include "pipeline/core/source.hpp"

namespace beamsift::io {

// Chooses the series of one observation, and writes them. One thread at a time may use it.
class SeriesExport {
 public:
  explicit SeriesExport(LoggedObservation observation) : observation_(std::move(observation)) {}

  const LoggedObservation& observation() const { return observation_; }

  // Asks for a series at a pulse's DM in its beam, unless a stronger pulse has about that DM.
  void add(const Candidate& pulse);
  // Asks for a series at that DM in the beam with that index.
  void add(Index beam_index, double dm) { wanted_.push_back({beam_index, dm}); }

  // Writes the series into a sub-folder that is named by the observation's id, and returns the paths of the
  // .tim files. `open` gives the samples of the beam with an index, which are read twice. `step` is called
  // often, and may throw to end it. Throws InputError if a beam cannot be read or is shorter than the
  // dispersion delay, and std::system_error.
  std::vector<std::filesystem::path> write(
      const std::filesystem::path& folder, const std::function<std::shared_ptr<Source>(Index)>& open,
      const std::function<void()>& step = [] {});

 private:
  struct Wanted {
    Index beam_index;
    double dm;
    double snr = INFINITY;
    double dm_tolerance = 0;
    std::vector<Range> flagged_channels;
  };

  LoggedObservation observation_;
  std::vector<Wanted> wanted_;
};

}  // namespace beamsift::io
