#pragma once

#include "io/formats/packed_header.hpp"

namespace beamsift::io {

// Whether the first bytes are text, as a DADA header's are.
bool may_be_dada(std::string_view bytes);

// Empty if more bytes are needed. Throws InputError with the cause.
std::optional<PackedHeader> parse_dada_header(std::string_view bytes, const HeaderSettings& settings);

}  // namespace beamsift::io
