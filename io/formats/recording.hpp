#pragma once

// Opens the files of one beam as the single source that a search reads.

#include <filesystem>
#include <memory>

#include "pipeline/core/settings.hpp"
#include "pipeline/core/source.hpp"

namespace beamsift::io {

// One beam, from one file or from several that are joined in time or frequency, with whatever went wrong in
// opening them.
struct OpenRecording {
  struct Part {
    std::filesystem::path path;
    std::shared_ptr<Source> source;  // null if it could not be opened
  };

  std::vector<Part> parts;  // by start time and then by band; those that could not be opened come last
  // What is searched. Null if no file could be opened, or if one does not fit the others.
  std::shared_ptr<Source> source;
  std::vector<std::string> errors;  // each names its file
  bool lacked_resources = false;    // descriptors or memory ran out, so another try may succeed
};

// Opens one or more files, in any order. A fault in a file goes into `errors`, and is not thrown. A start
// time or a first channel in `settings` applies to the joined whole, and not to each file.
OpenRecording open_recording(const std::vector<std::filesystem::path>& files, const SampleSettings& settings);

}  // namespace beamsift::io
