#pragma once

// Tells from their records which observations searched the same data.
//
// A record names each input's recording by a digest of its first samples. Records of release 0.1 have no such
// digest, so their inputs' names and their headers must do. These functions throw Json::exception for a
// damaged record.

#include "io/logs/records.hpp"

namespace beamsift::io {

// Returns the keys under which the index files a record.
std::vector<std::string> keys_of(const Json& record);
// Returns the key of the records whose `content` has that digest.
std::string content_key(const std::string& digest);
// Returns the key of the records that have no `content` and whose data start at that time.
std::string start_key(double start_mjd);
// Returns the keys to look up for other observations of the same data. Each such observation has one of them.
std::vector<std::string> keys_sought_by(const Json& record);
// Returns 0 if the record has no header.
double start_mjd_of(const Json& record);

// What two observations have in common.
struct SharedData {
  // False if only their headers agree. Then only two measurements that are exactly equal show the data to be
  // the same.
  bool certain = false;
  // The pairs of beams that are one recording, by their numbers in the first and the second observation.
  std::vector<std::pair<Index, Index>> beams;
  // What must be added to the second observation's times, if the two were told different starts for one file.
  double shift_s = 0;
};

// Returns nothing if the two records are of different data.
std::optional<SharedData> shared_data(const Json& a, const Json& b);

}  // namespace beamsift::io
