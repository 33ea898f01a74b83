#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "pipeline/core/settings.hpp"

namespace beamsift {

// What is known of how an observation's beams relate to each other.
class BeamField {
 public:
  // `headers` may give positions, and has none for a beam with no data. `numbers` are the beams' in the logs
  // and the settings. Either may be empty. Throws InputError if the settings do not fit the beams.
  BeamField(Index beams, const BeamSettings& settings = {},
            std::span<const std::optional<Header>> headers = {}, std::span<const Index> numbers = {});

  // The references' mean is searched as one more beam, after the others.
  Index mean() const { return count; }
  Index searched() const { return count + (cancels() ? 1 : 0); }
  bool cancels() const { return !references.empty(); }

  bool mapped() const { return neighbour_deg > 0; }
  bool placed(Index beam) const { return mapped() && directions_[beam].has_value(); }
  // False unless both are placed.
  bool neighbours(Index a, Index b) const;
  // A bit for each reference that may predict the beam.
  unsigned predictors(Index beam) const;

  Index count;
  bool measures;  // each signal in the other beams
  Index max_beams;
  double neighbour_deg = 0;
  std::optional<Index> incoherent;
  std::vector<Index> references;  // rising

 private:
  using Direction = std::array<double, 3>;

  double usual_spacing_deg() const;
  void link_rows(double longest_chord);

  std::vector<std::optional<Direction>> directions_;
  double neighbour_chord_ = 0;
  std::vector<std::vector<Index>> links_;  // each beam's further neighbours, rising
};

}  // namespace beamsift
