#pragma once

// A search can add test signals to its data, to measure how many of them it finds. These are their
// records.

#include <array>

#include "pipeline/core/candidate.hpp"

namespace beamsift {

// One test signal, as it was drawn. docs/injection.md defines the fields.
struct Injection {
  const SearchKind* kind = nullptr;  // the injector sets it
  Index number = 0;                  // in its observation
  Index beam = 0;
  double snr = 0;
  double time_s = 0;
  double frequency_mhz = 0;
  // The values that only its kind has, by name. The first is its DM or its drift (SearchKind::slant). The
  // completeness table bins that value, without its sign, between `slant_edges`.
  std::vector<std::pair<const char*, double>> values;
  std::span<const double> slant_edges;
  std::string text;     // those values, for a warning
  bool vetoed = false;  // set in the copy that a candidate holds, if that would have been `rfi`
};

enum class Fate { recovered, vetoed, missed, not_searched };
inline constexpr std::array kFateNames{"recovered", "vetoed", "missed", "not_searched"};

// The final outcome of one injection. An injection is settled once the search can give no more candidates for
// it.
struct Settlement {
  Injection injection;
  Fate fate = Fate::missed;
  double snr = 0;           // the ideal S/N of the part that was really added to the data
  double reported_snr = 0;  // of its strongest candidate
};

}  // namespace beamsift
