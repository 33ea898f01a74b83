#pragma once

// Which observations searched the same data, from their records.
//
// A record names each input's recording by a digest of its first samples. Records of version 1 have none,
// so their inputs' names and their headers must do.

#include "io/logs/records.hpp"

namespace beamsift::io {

// The keys under which the index files a record. Throws Json::exception if the record is damaged.
std::vector<std::string> keys_of(const Json& record);
// Of records whose `content` has that digest, and of those with no `content` that start then.
std::string content_key(const std::string& digest);
std::string start_key(double start_mjd);
// Any other observation of the same data has one of these among its keys.
std::vector<std::string> keys_sought_by(const Json& record);
// 0 if it has no header.
double start_mjd_of(const Json& record);

// What two observations have in common.
struct SharedData {
  // False if only their headers agree. Then only a measurement that is the very same shows the same data.
  bool certain = false;
  // The pairs of their beams, by number, that are one recording.
  std::vector<std::pair<Index, Index>> beams;
  // To be added to the second's times, if one of them was told another start for the same file.
  double shift_s = 0;
};

// Nothing if they searched different data.
std::optional<SharedData> shared_data(const Json& a, const Json& b);

}  // namespace beamsift::io
