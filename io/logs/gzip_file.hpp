#pragma once

// Reading logs that rotation has compressed. Failures throw std::system_error.

#include <memory>
#include <string>

#include "io/file.hpp"

namespace beamsift::io {

// With its end. Empty if the file has no whole line.
std::string first_gzip_line(const std::filesystem::path& path);

// The file's text, in a temporary file that has no name. The last one is kept for the next call, since
// readers come back to the same file. A damaged file gives what precedes the damage, with a warning.
std::shared_ptr<const File> unpack_gzip(const std::filesystem::path& path);

}  // namespace beamsift::io
