#pragma once

// Opens a file of any supported format: SIGPROC, DADA, PSRFITS or HDF5. The format is told from the file's
// content, and not from its name.

#include <filesystem>
#include <memory>
#include <system_error>

#include "pipeline/core/settings.hpp"
#include "pipeline/core/source.hpp"

namespace beamsift::io {

// Opens one file as it is stored, and logs any doubts about it. To search it, use open_recording(), which
// also joins files and undoes a recorder's dedispersion. Throws InputError with the cause, to which the
// caller adds the path. That is a MemoryError if the process lacks descriptors or memory, so that another try
// may succeed.
std::unique_ptr<Source> open_source(const std::filesystem::path& path, const SampleSettings& settings);

// Throws MemoryError if opening a file failed for a lack of descriptors or memory. That is temporary, and
// says nothing about the file.
void throw_if_passing(const std::system_error& error);

// Reads only the header, to place the file among others. The result lacks `sample_type`, and ignores a start
// time that the user gives. It is empty if the file cannot be opened. Nothing is logged.
std::optional<Header> peek_header(const std::filesystem::path& path, SampleSettings settings);

// What can be told of a file that is still being written.
struct UnfinishedFile {
  bool may_be_input = true;      // false if its first bytes are of no format that can be searched
  std::optional<Header> header;  // empty if it cannot be read yet
};
UnfinishedFile peek_unfinished(const std::filesystem::path& path, const SampleSettings& settings);

}  // namespace beamsift::io
