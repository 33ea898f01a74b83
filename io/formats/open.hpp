#pragma once

// A file's format is told from its content, not its name.

#include <filesystem>
#include <memory>

#include "pipeline/core/settings.hpp"
#include "pipeline/core/source.hpp"

namespace beamsift::io {

// One file as it is stored; open_recording() gives what is searched. Throws InputError with the cause, to
// which the caller adds the path.
std::unique_ptr<Source> open_source(const std::filesystem::path& path, const SampleSettings& settings);

// Its header as it places the file among others: without `sample_type`, or a start time that the user gives.
// Nothing if it cannot be opened. It reads no samples and logs nothing.
std::optional<Header> peek_header(const std::filesystem::path& path, SampleSettings settings);

// What can be told of a file that is still being written.
struct UnfinishedFile {
  bool may_be_input = true;  // false if its first bytes are of no format that can be searched
  std::optional<Header> header;
};
UnfinishedFile peek_unfinished(const std::filesystem::path& path, const SampleSettings& settings);

}  // namespace beamsift::io
