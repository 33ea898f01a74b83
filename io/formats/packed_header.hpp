#pragma once

// SIGPROC and DADA are the packed formats: a header, and then samples as [time][product][channel].

#include <optional>
#include <string_view>

#include "pipeline/data/header.hpp"

namespace beamsift::io {

constexpr Index kMaxStreamHeaderBytes = kMebibyte;

struct PackedHeader {
  Header header;  // without `spectra` and `sample_type`, which depend on the data
  Index bytes = 0;
  std::optional<Index> claimed_spectra;
  std::optional<int> signed_flag;
  // DADA's NBEAM without its BEAM: the samples of all beams follow, in an order that it does not state.
  bool holds_all_beams = false;

  Index spectrum_bits() const { return header.channels * header.polarisations * header.bits; }
};

// Reads either kind from a stream's first bytes. Empty if more are needed; throws InputError with the cause
// as soon as they cannot become a header.
std::optional<PackedHeader> parse_stream_header(std::string_view bytes);

}  // namespace beamsift::io
