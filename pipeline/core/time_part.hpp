#pragma once

// The part of an observation's time that the user asks to search.

#include "pipeline/core/fields.hpp"
#include "pipeline/core/header.hpp"

namespace beamsift {

// Times count from the start of the observation. The part has every spectrum that lies wholly or partly
// between them. Only files can be searched in part.
struct TimePart {
  // Whether it is left at its default, which is all of any observation.
  bool whole() const { return from_s == 0 && !until_s; }
  // Its spectra among the header's. The range is empty if it starts after their end.
  Range spectra_in(const Header& header) const;

  double from_s = 0;
  std::optional<double> until_s;  // unset: the end
};

Fields fields_of(TimePart& part);

}  // namespace beamsift
