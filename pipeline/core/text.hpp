#pragma once

#include <string>
#include <string_view>

namespace beamsift {

// Control characters, and the two that XML forbids, become '?'. So a header or a file name cannot break a
// line or steer a terminal.
std::string printable(std::string_view text);

// An id as one name in a folder. Those that beamsift gives are unchanged.
std::string file_name_for(std::string_view id);

}  // namespace beamsift
