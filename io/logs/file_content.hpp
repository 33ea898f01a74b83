#pragma once

// Digests that tell inputs apart by what they hold. All of them are stored in the logs, so none may change
// between releases.

#include <filesystem>
#include <functional>
#include <string>

#include "pipeline/core/source.hpp"

namespace beamsift::io {

// A cheap sign that a file has not been written, for which none of its bytes is read.
struct FileStamp {
  explicit FileStamp(const std::filesystem::path& path);

  // The digest of the file's full path, inode, size, mtime and ctime. It is empty if the file is not there.
  std::string digest;
  std::uint64_t inode = 0;
  Index size = 0;  // in bytes
  // False just after a write, when the next write could be given the same times and so the same digest.
  bool reliable = false;
};

// Returns a digest of every byte of a file. Any of the pool's threads may call `step` between pieces, and
// `step` may throw to end the work. Throws InputError if the file cannot be opened.
std::string content_digest(const std::filesystem::path& path, ThreadPool& pool,
                           const std::function<void()>& step = {});
// content_digest() also notices if a file is several recordings one after another, each with its own header,
// which would be misread as one. This returns the error for a file with such a digest, or else an empty
// string.
std::string second_header_fault(const std::string& content);

// Returns a digest of every sample. It is for a file that keeps its samples in other files.
std::string content_digest(Source& source, ThreadPool& pool, const std::function<void()>& step = {});

// Returns a digest of the first samples that vary, so a copy that was cut short or has grown has the same
// digest. It is empty if no samples vary. `read` fetches a region of one beam and says whether it could. That
// beam has `header`, and at least `spectra` spectra.
std::string recording_digest(const Header& header, Index spectra,
                             const std::function<bool(Region, Rows)>& read);

}  // namespace beamsift::io
