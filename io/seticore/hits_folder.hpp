#pragma once

// Reads a .hits file of seticore's, for the commands that list and draw candidates.

#include <filesystem>

namespace beamsift::io {

// Whether a command was given a .hits file in place of an output folder.
inline bool names_hits(const std::filesystem::path& path) {
  return path.extension() == ".hits" && !std::filesystem::is_directory(path);
}

// A temporary output folder that has the file's hits as its candidates, so that every filter, format and plot
// works on them. Hits with the same start and resolution are one observation. The same file always gives the
// same ids. The folder is removed with this object.
class HitsFolder {
 public:
  // With `with_samples`, the hits' samples become their cut-outs. Throws InputError, with the path and the
  // cause, if the file cannot be read or does not start with a hit.
  HitsFolder(const std::filesystem::path& file, bool with_samples);
  HitsFolder(const HitsFolder&) = delete;
  HitsFolder& operator=(const HitsFolder&) = delete;
  ~HitsFolder();

  const std::filesystem::path& directory() const { return directory_; }
  // False if the file is damaged after some hits. Those are kept, and an error has been logged.
  bool whole() const { return whole_; }

 private:
  // Makes the empty folder. The other constructor starts with this one, so that a fault removes the folder.
  HitsFolder();

  std::filesystem::path directory_;
  bool whole_ = true;
};

}  // namespace beamsift::io
