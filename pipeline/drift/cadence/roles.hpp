#pragma once

// Divides the scans of an output folder into cadences, and decides which scans are ON and which are OFF.

#include <string>
#include <vector>

#include "pipeline/drift/cadence/scan.hpp"

namespace beamsift {

// What the user said about the scans. A name is a source, an input file or an observation id.
struct RoleChoices {
  std::string pattern;  // a letter for each scan of a cadence, where 'A' is ON; empty if none was given
  std::vector<std::string> on;
  std::vector<std::string> off;
  std::vector<std::string> skipped;
};

// Removes the skipped scans. Throws UsageError if any of the choices' names fits no scan.
void select_scans(std::vector<Scan>& scans, const RoleChoices& choices);

// Divides the scans into cadences, by band and then by time, sets their roles, and logs what it decided.
// Throws UsageError, with the cause, if the division or the roles are ambiguous.
std::vector<Cadence> find_cadences(std::vector<Scan> scans, const RoleChoices& choices);

}  // namespace beamsift
