#pragma once

// SIGPROC and DADA are the packed formats: a header, and then spectra.

#include <optional>
#include <string_view>

#include "io/formats/judging.hpp"
#include "pipeline/core/header.hpp"

namespace beamsift::io {

constexpr Index kMaxStreamHeaderBytes = kMebibyte;

struct PackedHeader {
  Header header;    // without `spectra` and `sample_type`, which depend on the data
  Index bytes = 0;  // before the first whole spectrum
  // The last of those that are not header, but the end of a spectrum that began in the file before.
  Index fragment_bytes = 0;
  double earlier_spectra = 0;  // of its observation, by which its start has been moved on
  StatedPacking stated;
  std::optional<Index> claimed_spectra;  // of each beam
  // Whether that claim can be relied on, as DADA's FILE_SIZE can and SIGPROC's nsamples cannot.
  bool claim_is_firm = false;
  // DADA's NBEAM without its BEAM: the samples of all beams follow, in an order that it does not state.
  bool holds_all_beams = false;
  std::vector<std::string> cautions;  // for the user; empty ones do not count

  Index spectrum_bits() const { return stated.packing.spectrum_bits(); }
  // Applies the user's settings, and sets the packing's shape. Throws InputError if it cannot be searched.
  void finish(const HeaderSettings& settings);
};

// Reads either kind from a stream's first bytes. Empty if more are needed; throws InputError with the cause
// as soon as they cannot become a header.
std::optional<PackedHeader> parse_stream_header(std::string_view bytes);

}  // namespace beamsift::io
