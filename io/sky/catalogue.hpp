#pragma once

// The user's list of known pulsars and repeaters. docs/sources.md describes its file.

#include <string>
#include <string_view>
#include <vector>

#include "pipeline/core/fields.hpp"

namespace beamsift {

// It never changes, so any thread may use it.
class Catalogue {
 public:
  // Reads CSV text with the columns name, ra_deg, dec_deg and dm. Throws UsageError, which names the row, for
  // whatever is malformed or could be read in two ways.
  explicit Catalogue(std::string_view text);

  // The name of the source that is nearest, in units of those two limits, among those within both. It is
  // empty if there is none.
  std::string match(SkyPosition position, double radius_deg, double dm, double dm_tolerance) const;

 private:
  struct Entry {
    std::string name;
    double ra_deg;
    double dec_deg;
    double dm;
  };

  std::vector<Entry> entries_;  // by rising declination
};

}  // namespace beamsift
