#pragma once

// A plan is everything that decides the result of one search. It is the same on every back end.

#include "pipeline/beams/field.hpp"
#include "pipeline/core/masks.hpp"

namespace beamsift {

// The part of a plan that every kind of search has.
struct Plan {
  Plan(const Header& input, BeamField beam_field, const std::vector<Mask>& masks)
      : header(input),
        field(std::move(beam_field)),
        beams(field.count),
        masked(masked_channels(input, masks)) {}

  Range band() const { return {0, header.channels}; }

  Header header;  // of the first beam, with the spectra of the longest
  BeamField field;
  Index beams;
  std::vector<Range> masked;  // channels, by rising frequency
};

}  // namespace beamsift
