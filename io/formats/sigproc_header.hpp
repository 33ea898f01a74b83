#pragma once

// Reads and writes the header of a SIGPROC filterbank. It is a list of keys, each followed by its value,
// between HEADER_START and HEADER_END. A string is a 32-bit length and its bytes. Numbers are little-endian,
// and only their key tells their type.

#include <iosfwd>
#include <string>

#include "io/formats/packed_header.hpp"

namespace beamsift::io {

// The first bytes of every such header.
constexpr std::string_view kSigprocStart{"\x0c\0\0\0HEADER_START", 16};

// Reads up to the first sample, and applies the user's settings. Throws InputError with the cause.
PackedHeader parse_sigproc_header(std::istream& in, const HeaderSettings& settings = {});

// What `beamsift send` adds to a header for its receiver.
struct StreamKeys {
  // Writes `nsamples`, by which the receiver can tell a sender that was killed from one that finished.
  bool length = false;
  // Says that the file had the other bit order, and that the sender has changed it. See
  // StatedPacking::repacked.
  bool repacked = false;
};

// Returns the bytes of a header. They include `nfpc`, a key that other programs do not know, only if the
// header has a coarse size.
std::string encode_sigproc_header(const Header& header, StreamKeys keys = {});
// Returns the header of floats from which the header's `reference_dm` has been taken out. With one channel it
// is that of a time series. It has only the keys that other programs know.
std::string encode_dedispersed_header(const Header& header);

// Returns the header with a source name that other programs can read.
Header with_plain_source(Header header);

}  // namespace beamsift::io
