#pragma once

// Lines as rows of text.

#include <filesystem>

#include "io/logs/logged_observation.hpp"

namespace beamsift::io {

// For reading. The columns depend on the kind of line; the caller adds the last, and the line's end.
std::string table_heading(const Candidate& line);
std::string table_row(const Candidate& line);

std::string csv_heading();
std::string csv_row(Candidate line);

// What your_candmaker.py takes. Throws InputError if the pulse is in no file that it can read.
constexpr std::string_view kFetchHeading = "file,snr,stime,width,dm,label,chan_mask_path,num_files\n";
std::string fetch_row(const std::filesystem::path& directory, const LoggedObservation& observation,
                      const Candidate& line);

}  // namespace beamsift::io
