#pragma once

// Digests that tell inputs apart. All are stored, so none may change between releases.

#include <filesystem>
#include <functional>
#include <string>

#include "pipeline/core/source.hpp"

namespace beamsift::io {

// Of a file's full path, inode, size and both times of change, so it differs after any write. Empty if the
// file is not there.
struct FileStamp {
  explicit FileStamp(const std::filesystem::path& path);

  std::string digest;
  std::uint64_t inode = 0;
  Index size = 0;
  // False just after a write, since the next might be given the same time.
  bool reliable = false;
};

// Of every byte of a file. `step` is called between pieces, from any thread, and may throw to end it. Throws
// InputError if the file cannot be read.
std::string content_digest(const std::filesystem::path& path, ThreadPool& pool,
                           const std::function<void()>& step = {});
// That reading also shows if the file is several recordings, each with its header, which would be misread as
// one. This gives the message for a file with that digest, or nothing.
std::string second_header_fault(const std::string& content);

// A digest of every sample, for a file that keeps its samples in others.
std::string content_digest(Source& source, ThreadPool& pool, const std::function<void()>& step = {});

// Of the first samples that vary, so a copy that was cut short or has grown has the same. `read` gives the
// samples of one beam, which has that header and at least `spectra`. Empty if none vary.
std::string recording_digest(const Header& header, Index spectra,
                             const std::function<bool(Region, Rows)>& read);

}  // namespace beamsift::io
