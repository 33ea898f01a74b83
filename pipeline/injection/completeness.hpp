#pragma once

// Counts how many test signals the search recovered, as a table of S/N against drift or DM.

#include <map>
#include <optional>
#include <tuple>

#include "pipeline/injection/injection.hpp"

namespace beamsift {

// The fates of a set of test signals.
struct Tally {
  std::array<Index, kFateNames.size()> counts{};
  double snr_ratios = 0;  // reported over injected, summed over those recovered

  void add(const Settlement& settled);
  Index count(Fate fate) const { return counts.at(static_cast<std::size_t>(fate)); }
  Index searched() const { return count(Fate::recovered) + count(Fate::vetoed) + count(Fate::missed); }
  // Each is empty until there is a signal to count.
  std::optional<double> recovered_fraction() const;
  std::optional<double> mean_snr_ratio() const;
};

// Injections by S/N and by drift or DM. The bins are fixed, so tables can be added up whatever their
// settings.
struct Completeness {
  // From `low`, and under `high`.
  struct Bin {
    double low = 0;
    double high = 0;
  };
  struct Cell {
    std::string kind;
    const char* slant_name;
    Bin snr;
    Bin slant;  // of the drift either way in Hz/s, or of the DM

    bool operator<(const Cell& other) const {
      return std::tie(kind, snr.low, slant.low) < std::tie(other.kind, other.snr.low, other.slant.low);
    }
  };

  void add(const Settlement& settled);

  Tally total;
  std::map<Cell, Tally> cells;  // only of injections that were searched
};

}  // namespace beamsift
