#pragma once

#include <filesystem>
#include <memory>

#include "io/formats/packed_header.hpp"

namespace beamsift::io {

// The header with the file's number of spectra. Throws InputError unless it is one beam and has any.
Header packed_file_header(const PackedHeader& parsed, Index file_bytes);

std::unique_ptr<Source> open_packed(const std::filesystem::path& path, const PackedHeader& parsed,
                                    const SampleSettings& settings);

// If `first` ends inside a spectrum and `next` begins with the rest of it, as DADA files may, gives that
// spectrum to `first`.
void mend_seam(Source& first, const Source& next);

bool has_highest_bits_first(const Source* source);

}  // namespace beamsift::io
