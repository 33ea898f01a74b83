#pragma once

#include <istream>
#include <optional>
#include <string>

#include "pipeline/data/header.hpp"

namespace beamsift::io {

struct SigprocHeader {
  Header header;  // without `spectra` and `sample_type`, which depend on the data
  Index bytes = 0;
  std::optional<Index> claimed_spectra;
  std::optional<int> signed_flag;
};

// Reads up to the first sample. Throws InputError with the cause.
SigprocHeader parse_sigproc_header(std::istream& in);

std::string encode_sigproc_header(const Header& header);

}  // namespace beamsift::io
