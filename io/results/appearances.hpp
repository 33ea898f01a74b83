#pragma once

// Reads an output folder's candidates in the small form that they are grouped into sources in.

#include "io/results/listing.hpp"

namespace beamsift::io {

// One burst, or one tone in one observation. Its values are those of its strongest candidate.
struct Appearance {
  std::string id;
  std::string observation;
  std::string target;  // the source name in its header
  std::string known;
  std::optional<SkyPosition> position;
  double beam_width_deg = 0;
  double snr = 0;
  double mjd = 0;
  double frequency_mhz = 0;

  // For a burst.
  double dm = NAN;
  double dm_tolerance = 0;
  double width_s = 0;
  // When it reached the middle of its band, in seconds from the observation's start, and the delay there for
  // each unit of DM. That time hardly depends on the error in its own DM. It is barycentric where that is
  // known.
  double arrival_s = 0;
  double delay_s_per_dm = 0;
  bool barycentric = false;

  // For a tone: the frequencies that it covered, in all its windows.
  Bounds covered_mhz;
};

struct Appearances {
  std::vector<Appearance> bursts;
  std::vector<Appearance> tones;
};

// Reads the whole log, and takes each signal that passes the filter once. Unless the filter names verdicts,
// it takes the pulses that are `candidate`, and the tones that are `candidate` or `rfi`. A stop ends it
// early.
Appearances read_appearances(const std::filesystem::path& directory, const CandidateFilter& filter,
                             LateFields& late, const std::stop_token& stop);

}  // namespace beamsift::io
