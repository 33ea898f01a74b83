#pragma once

// Coincidence: judges a signal by what the other beams hold along its track. A source on the sky lights a few
// neighbouring beams, and interference lights most. docs/beams.md gives the rules.

#include <span>
#include <string>

#include "pipeline/beams/field.hpp"
#include "pipeline/core/candidate.hpp"

namespace beamsift {

// What one beam holds along a signal's track.
struct Sighting {
  enum class Kind : std::uint8_t {
    unknown,  // too few of its samples are there
    summed,   // the samples along the track were added up
    covered,  // another signal was found on top of the track, and removed
    fitted,   // the search found this signal in this beam too
  };
  Kind kind = Kind::unknown;
  double snr = 0;
  // The part of `snr` that lies along the whole track, and so can be the same signal. The rest is taken for
  // something else that crosses the track.
  double shared_snr = snr;

  // The sighting that a sum along the track gives. The sum had `valid_share` times as many valid samples as
  // the signal has in the beam that found it.
  static Sighting of_sum(const BeamField& field, double snr, double valid_share);
  // Whether so much of the track is missing that another signal may have been removed from it.
  static bool may_be_covered(double valid_share) { return valid_share < kLeastUncovered; }
  static constexpr double kLeastUncovered = 0.6;  // the valid share; a judgement
};

// The S/N from which a beam counts as seeing a signal. Noise alone reaches it, in one beam or another, for
// about one signal in 3,000.
double sighting_snr(const BeamField& field);

// What all beams together say of one signal.
struct Coincidence {
  // `sightings` has one entry for each beam that is searched, and `found_in` is the beam that found the
  // signal. `redness` is the share of the noise's variance, at the signal's scale, that is not white, and so
  // may be the same in all beams.
  Coincidence(const BeamField& field, std::span<const Sighting> sightings, Index found_in,
              double redness = 0);

  // Sets the candidate's beams, and its verdict unless that is already `rfi`.
  void mark(Candidate& candidate) const;

  Index beam;  // that found it, or kBeamMean
  std::vector<BeamSnr> beams;
  bool vetoed = false;
  std::string reason;      // empty if the other beams were not measured
  bool redundant = false;  // it was found in the mean, and a beam has a candidate for the same signal
};

}  // namespace beamsift
