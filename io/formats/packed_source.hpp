#pragma once

// A SIGPROC or DADA file as a Source.

#include <filesystem>
#include <memory>

#include "io/formats/packed_header.hpp"

namespace beamsift::io {

// The parsed header, with the number of whole spectra that a file of that size holds. Throws InputError if it
// holds none, or several beams.
Header packed_file_header(const PackedHeader& parsed, Index file_bytes);

// Opens the file whose header is `parsed`. Throws InputError as above, or std::system_error.
std::unique_ptr<Source> open_packed(const std::filesystem::path& path, const PackedHeader& parsed,
                                    const SampleSettings& settings);

// DADA files may be cut inside a spectrum. If `first` ends so and `next` begins with the rest, this gives the
// whole spectrum to `first`, whose header grows by one. It does nothing to any other sources. No thread may
// be reading `first`.
void mend_seam(Source& first, const Source& next);

// Whether the source is such a file, or a join that starts with one, and is read with the first channel in
// the highest bits of a byte.
bool has_highest_bits_first(const Source* source);

}  // namespace beamsift::io
