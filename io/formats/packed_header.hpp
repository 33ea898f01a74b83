#pragma once

// SIGPROC and DADA are the packed formats: a header, and then nothing but spectra. Both can be files or
// streams. This is what their headers have in common.

#include <optional>
#include <string_view>

#include "io/formats/judging.hpp"
#include "pipeline/core/header.hpp"

namespace beamsift::io {

// The limit on any header in a stream, and on a DADA header in a file. It bounds what a connection must
// buffer. The value is a judgement.
constexpr Index kMaxStreamHeaderBytes = kMebibyte;

struct PackedHeader {
  Header header;    // without `spectra` and `sample_type`, which depend on the data
  Index bytes = 0;  // the offset of the first whole spectrum
  // How many of those bytes are not header, but the end of a spectrum that began in the previous file.
  Index fragment_bytes = 0;
  // The spectra of the observation that came before these data. The header's start time includes them.
  double earlier_spectra = 0;
  StatedPacking stated;
  std::optional<Index> claimed_spectra;  // of each beam, if the header gives a length
  // Whether that claim can be relied on, as DADA's FILE_SIZE can and SIGPROC's nsamples cannot.
  bool claim_is_firm = false;
  // Set for a DADA header with NBEAM and no BEAM. The samples of all beams follow, in turns of a length that
  // the header does not state.
  bool holds_all_beams = false;
  std::vector<std::string> cautions;  // warnings for the user; empty strings are skipped

  Index spectrum_bits() const { return stated.packing.spectrum_bits(); }
  // A parser calls this once it has filled `header`. It applies the user's settings, and gives the packing
  // its dimensions. Throws InputError if the data cannot be searched.
  void finish(const HeaderSettings& settings);
};

// Parses a header of either format from a stream's first bytes. The result is empty if more bytes are needed.
// Throws InputError with the cause as soon as the bytes cannot become a usable header.
std::optional<PackedHeader> parse_stream_header(std::string_view bytes);

}  // namespace beamsift::io
