#pragma once

#include "io/logs/records.hpp"
#include "pipeline/core/text.hpp"

namespace beamsift::io {

// As printable(), and bytes that are not UTF-8 become U+FFFD. For readers that fail on those, as Cairo and
// Python do. It is for showing a file's name, and will not open the file.
inline std::string printable_unicode(std::string_view text) {
  return printable(Json::parse(to_line(Json(text))).get<std::string>());
}

}  // namespace beamsift::io
