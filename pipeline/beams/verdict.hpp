#pragma once

#include <span>
#include <string>

#include "pipeline/beams/field.hpp"
#include "pipeline/core/candidate.hpp"

namespace beamsift {

// What one beam holds along a signal's track.
struct Sighting {
  enum class Kind : std::uint8_t {
    unknown,  // too few of its samples are there
    summed,
    covered,  // by a signal that was fitted to another track, and removed
    fitted,
  };
  Kind kind = Kind::unknown;
  double snr = 0;
  double shared_snr = snr;  // the part that lies along the whole track, and so is the same signal

  // From a sum over `valid_share` of the samples that the signal had in its own beam.
  static Sighting of_sum(const BeamField& field, double snr, double valid_share);
  // Whether so much of the track is missing that another signal may have been removed from it.
  static bool may_be_covered(double valid_share) { return valid_share < 0.6; }
};

// The S/N that noise reaches in some beam for about one signal in 3,000.
double sighting_snr(const BeamField& field);

// What all beams together say of a signal. docs/beams.md gives the rules.
struct Coincidence {
  // `sightings` has one for each beam that is searched. `redness` is the share of the noise's variance, at
  // the signal's scale, that is not white, and so may be the same in all beams.
  Coincidence(const BeamField& field, std::span<const Sighting> sightings, Index found_in,
              double redness = 0);

  // Sets the line's beams, and its verdict unless that is already `rfi`.
  void mark(Candidate& line) const;

  Index beam;  // or kBeamMean
  std::vector<BeamSnr> beams;
  bool vetoed = false;
  std::string reason;      // empty if the other beams were not measured
  bool redundant = false;  // the mean's view of a signal that has its line from a beam
};

}  // namespace beamsift
