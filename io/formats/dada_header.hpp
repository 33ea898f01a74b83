#pragma once

// Reads the header of a PSRDADA file or stream: lines of `KEY value`, padded to HDR_SIZE bytes.
// docs/inputs.md lists the keys.

#include "io/formats/packed_header.hpp"

namespace beamsift::io {

// Whether the first bytes are text, as a DADA header's are.
bool may_be_dada(std::string_view bytes);

// Parses the header at the start of `bytes`, and applies the user's settings. The result is empty if more
// bytes are needed. Throws InputError with the cause.
std::optional<PackedHeader> parse_dada_header(std::string_view bytes, const HeaderSettings& settings);

}  // namespace beamsift::io
