#pragma once

// The layout of an observation's beams on the sky, and the roles that coincidence and the canceller give
// them. docs/beams.md describes the settings.

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "pipeline/core/settings.hpp"

namespace beamsift {

// A source may show in a few beams that are not its neighbours with up to this share of its strongest S/N.
// The value is a judgement of what beam patterns allow.
constexpr double kNearSidelobe = 0.2;

// Which beams are neighbours, which is the incoherent sum, and which are the canceller's references. A beam
// is named by its index among the observation's beams, from 0 to `count` - 1. Nothing changes after
// construction, so threads may share a field.
class BeamField {
 public:
  // `headers` has an entry for each beam, which is empty if the beam has no data. They give the positions
  // that the settings do not. `numbers` has each beam's number in the logs and the settings, in rising order.
  // Either list may be empty: then all beams have data, or are numbered by their index. Throws InputError if
  // the settings list too few positions, or name an incoherent beam that cannot exist.
  BeamField(Index beams, const BeamSettings& settings = {},
            std::span<const std::optional<Header>> headers = {}, std::span<const Index> numbers = {});

  // The index of the references' mean, which is searched as one more beam if the field cancels.
  Index mean() const { return count; }
  // How many beams are searched, the mean included.
  Index searched() const { return count + (cancels() ? 1 : 0); }
  bool cancels() const { return !references.empty(); }

  // Whether the beams have positions that tell them apart.
  bool mapped() const { return neighbour_deg > 0; }
  // Whether the field is mapped and this beam has a position in it. The incoherent beam has none.
  bool placed(Index beam) const { return mapped() && directions_[beam].has_value(); }
  // Whether two beams adjoin, so that one source may be in both. False unless both are placed.
  bool neighbours(Index a, Index b) const;
  // The references that may predict the beam, with bit i for references[i]: all but the beam itself and its
  // neighbours. The incoherent beam has none.
  unsigned predictors(Index beam) const;

  Index count;
  bool measures;             // whether each signal is measured in the other beams, for coincidence
  Index max_beams;           // the most beams that a source may be bright in, besides its neighbours
  double neighbour_deg = 0;  // beams this close adjoin; 0 if the field is not mapped
  std::optional<Index> incoherent;
  Index antennas = 0;             // whose voltages beamsift forms the beams from; 0 for filterbanks
  std::vector<Index> references;  // in rising order; empty if the canceller does not run

 private:
  using Direction = std::array<double, 3>;  // a unit vector

  double usual_spacing_deg() const;
  void link_rows(double longest_chord);

  std::vector<std::optional<Direction>> directions_;
  double neighbour_chord_ = 0;             // neighbour_deg as a distance between unit vectors
  std::vector<std::vector<Index>> links_;  // each beam's neighbours by link_rows(), in rising order
};

}  // namespace beamsift
