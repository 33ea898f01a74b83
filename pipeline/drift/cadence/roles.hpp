#pragma once

#include <string>
#include <vector>

#include "pipeline/drift/cadence/scan.hpp"

namespace beamsift {

// What the user said about the scans. A name is a source, an input file or an observation id.
struct RoleChoices {
  std::string pattern;  // 'A' is ON; empty if none was given
  std::vector<std::string> on;
  std::vector<std::string> off;
  std::vector<std::string> skipped;
};

// Removes the skipped scans. Throws UsageError if any of the choices' names fits no scan.
void select_scans(std::vector<Scan>& scans, const RoleChoices& choices);

// Divides the scans into cadences, by band and then by time, sets their roles, and logs what it decided.
// Throws UsageError, with the cause, where the scans do not tell.
std::vector<Cadence> find_cadences(std::vector<Scan> scans, const RoleChoices& choices);

}  // namespace beamsift
