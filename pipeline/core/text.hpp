#pragma once

// Makes text that comes from an input safe to show, or to use as the name of a file.

#include <string>
#include <string_view>

namespace beamsift {

// Replaces ASCII control characters, and U+FFFE and U+FFFF, which XML forbids, with '?'. So a header or a
// file name cannot break a line of text or steer a terminal.
std::string printable(std::string_view text);

// Replaces all but letters, digits and '-' with '_', so that an id cannot name a path outside its folder. The
// ids that beamsift gives are unchanged.
std::string file_name_for(std::string_view id);

}  // namespace beamsift
