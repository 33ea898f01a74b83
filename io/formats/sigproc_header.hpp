#pragma once

#include <iosfwd>
#include <string>

#include "io/formats/packed_header.hpp"

namespace beamsift::io {

constexpr std::string_view kSigprocStart{"\x0c\0\0\0HEADER_START", 16};

// Reads up to the first sample. Throws InputError with the cause.
PackedHeader parse_sigproc_header(std::istream& in, const HeaderSettings& settings = {});

struct StreamKeys {
  bool length = false;
  bool repacked = false;
};

// It has `nfpc`, which other programs do not know, only if the header has a coarse size.
std::string encode_sigproc_header(const Header& header, StreamKeys keys = {});

}  // namespace beamsift::io
