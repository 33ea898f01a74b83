#pragma once

#include <filesystem>
#include <memory>

#include "pipeline/core/settings.hpp"
#include "pipeline/core/source.hpp"

namespace beamsift::io {

// One beam, from one file or from several that are joined in time or frequency.
struct OpenRecording {
  struct Part {
    std::filesystem::path path;
    std::shared_ptr<Source> source;  // null if it could not be opened
  };

  std::vector<Part> parts;  // in order of time, and then of frequency
  // What is searched. Null if no file could be opened, or if one does not fit the others.
  std::shared_ptr<Source> source;
  std::vector<std::string> errors;  // each with its file's name
  bool lacked_resources = false;    // so another try may succeed
};

// A start time or a first channel in `settings` is that of the whole.
OpenRecording open_recording(const std::vector<std::filesystem::path>& files, const SampleSettings& settings);

}  // namespace beamsift::io
