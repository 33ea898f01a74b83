#include "io/logs/log_files.hpp"

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <unistd.h>
#include <xxhash.h>
#include <zlib.h>

#include <algorithm>
#include <mutex>
#include <set>

#include "io/logs/log_reader.hpp"
#include "io/logs/records.hpp"
#include "pipeline/core/errors.hpp"

namespace beamsift::io {
namespace {

using GzipHandle = std::unique_ptr<gzFile_s, int (*)(gzFile)>;

GzipHandle open_gzip(const std::filesystem::path& path) {
  GzipHandle file(gzopen(path.c_str(), "rbe"), gzclose);
  if (!file) throw std::system_error(errno, std::generic_category(), path.string());
  return file;
}

// Returns a temporary file that is deleted when it is closed.
std::shared_ptr<File> nameless_file() {
  std::string name = std::filesystem::temp_directory_path() / "beamsift-XXXXXX";
  const int made = mkostemp(name.data(), O_CLOEXEC);
  if (made < 0) throw std::system_error(errno, std::generic_category(), name);
  const std::shared_ptr<void> at_exit(nullptr, [&](void*) {
    unlink(name.c_str());
    close(made);
  });
  return std::make_shared<File>(name, O_RDWR);
}

// Returns the first line with its newline, or an empty string if the file has no whole line.
std::string first_gzip_line(const std::filesystem::path& path) {
  const GzipHandle file = open_gzip(path);
  std::string line;
  for (int letter = 0; !line.ends_with('\n'); line += static_cast<char>(letter)) {
    if ((letter = gzgetc(file.get())) < 0) return {};
  }
  return line;
}

// Returns the file's text in a temporary file. The last result is kept for the next call, since readers come
// back to the same file. A damaged file gives what precedes the damage, with a warning.
std::shared_ptr<const File> unpack_gzip(const std::filesystem::path& path) {
  static std::mutex mutex;
  static std::tuple<std::uint64_t, Index, std::chrono::nanoseconds> kept_identity;
  static std::shared_ptr<const File> kept;

  const File packed(path, O_RDONLY);
  const std::tuple identity(packed.inode(), packed.size(), packed.changed());
  const std::lock_guard lock(mutex);
  if (kept && kept_identity == identity) return kept;
  kept.reset();

  const GzipHandle source = open_gzip(path);
  const std::shared_ptr<File> text = nameless_file();
  std::string block(kMebibyte, '\0');
  for (int count = 0; (count = gzread(source.get(), block.data(), block.size())) > 0;)
    text->write(std::string_view(block).substr(0, count));
  int status = Z_OK;
  if (const char* cause = gzerror(source.get(), &status); status != Z_OK)
    spdlog::warn("{}; skipping the rest of it", cause);
  kept_identity = identity;
  return kept = text;
}

// Most lines are shorter than this, so one read usually finds a line's end.
constexpr Index kLineBytes = 4096;

// Whether a file is the current one, its time of change, and its path. These sort the rotated files by age,
// and the current file last. The current file's time is left out, since it keeps changing.
using ListedName = std::tuple<bool, std::filesystem::file_time_type, std::filesystem::path>;

std::set<ListedName> list_names(const std::filesystem::path& directory, std::string_view log) {
  std::set<ListedName> found;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(directory, error)) {
    const std::filesystem::path& path = entry.path();
    const std::string name = (path.extension() == ".gz" ? path.stem() : path.filename()).string();
    if (!name.starts_with(log) || name.find_first_not_of("0123456789.-", log.size()) != std::string::npos)
      continue;
    const bool current = path.filename() == log;
    std::error_code renamed;
    const auto changed = current ? std::filesystem::file_time_type() : entry.last_write_time(renamed);
    if (!renamed) found.emplace(current, changed, path);
  }
  if (error && error != std::errc::no_such_file_or_directory)
    throw std::system_error(error, directory.string());
  return found;
}

// Calls `open`, and returns an empty value if the file has been removed.
template <class Open>
auto unless_gone(const Open& open) -> decltype(open()) {
  try {
    return open();
  } catch (const std::system_error& error) {
    if (error.code() != std::errc::no_such_file_or_directory) throw;
    return {};
  }
}

// Returns false if the file is too short, which means that it has just been emptied.
bool read_block(const File& file, Index offset, std::string& block) {
  errno = 0;
  if (file.read_at(offset, std::as_writable_bytes(std::span(block)))) return true;
  return errno == 0 ? false : throw std::system_error(errno, std::generic_category(), "a log cannot be read");
}

std::string first_line_of(const File& file) {
  const std::string lines = lines_at(file, 0, kLineBytes);
  return lines.substr(0, lines.find('\n') + 1);
}

std::optional<LogFile> describe_file(const std::filesystem::path& path, bool current) {
  return unless_gone([&]() -> std::optional<LogFile> {
    const File file(path, O_RDONLY);
    const bool compressed = path.extension() == ".gz";
    const std::string line = compressed ? first_gzip_line(path) : first_line_of(file);
    if (line.empty()) return std::nullopt;
    const std::uint64_t digest = line_digest(line);
    return LogFile{path, digest, digest, file.changed(), current, compressed};
  });
}

// Two files that start with one line are copies, unless they are seen to go on differently.
bool are_copies(const LogFile& a, const LogFile& b) {
  if (a.compressed || b.compressed) return true;
  const auto first = a.open();
  const auto second = b.open();
  if (!first || !second) return true;
  const Index end = line_start_before(*first, std::min(first->size(), second->size()));
  return digest_before(*first, end) == digest_before(*second, end);
}

// Adds a file to the list. Of two copies of one file, the plain one stays, or else the later. A different
// file with the same first line gets the next id.
void add_generation(std::vector<LogFile>& files, LogFile file) {
  for (auto twin = files.end(); (twin = std::ranges::find(files, file.id, &LogFile::id)) != files.end();) {
    if (!are_copies(*twin, file)) {
      ++file.id;
    } else if (file.compressed) {
      return;
    } else {
      files.erase(twin);
    }
  }
  files.push_back(std::move(file));
}

}  // namespace

std::uint64_t line_digest(std::string_view line) { return XXH64(line.data(), line.size(), 0); }

std::shared_ptr<const File> LogFile::open() const {
  const std::shared_ptr<const File> file = unless_gone(
      [&] { return compressed ? unpack_gzip(path) : std::make_shared<const File>(path, O_RDONLY); });
  return file && is(*file) ? file : nullptr;
}

bool LogFile::is(const File& opened) const { return line_digest(first_line_of(opened)) == first_line; }

std::vector<LogFile> written_generations(const std::filesystem::path& directory, std::string_view log) {
  for (;;) {
    const std::set<ListedName> names = list_names(directory, log);
    std::vector<LogFile> files;
    for (const auto& [current, changed, path] : names) {
      if (std::optional<LogFile> file = describe_file(path, current)) add_generation(files, std::move(*file));
    }
    if (list_names(directory, log) == names) return files;
  }
}

std::optional<LogFile> current_generation(const std::filesystem::path& directory, std::string_view log) {
  return describe_file(directory / log, true);
}

bool leads_to(const std::filesystem::path& path, const File& file) {
  struct stat named {};
  return stat(path.c_str(), &named) == 0 && named.st_ino == file.inode();
}

std::string lines_at(const File& file, Index offset, Index most_bytes) {
  std::string block;
  for (Index left = 0; (left = file.size() - offset) > std::ssize(block); most_bytes *= 2) {
    block.resize(std::min(most_bytes, left));
    if (!read_block(file, offset, block)) return {};
    if (const std::size_t end = block.rfind('\n'); end != std::string::npos) {
      block.resize(end + 1);
      return block;
    }
  }
  return {};
}

Index line_start_before(const File& file, Index offset) {
  for (std::string block; offset > 0;) {
    block.resize(std::min(kLineBytes, offset));
    offset -= std::ssize(block);
    if (!read_block(file, offset, block)) return 0;
    if (const std::size_t end = block.rfind('\n'); end != std::string::npos)
      return offset + static_cast<Index>(end) + 1;
  }
  return 0;
}

std::optional<std::uint64_t> digest_before(const File& file, Index offset) {
  if (offset == 0) return 0;
  if (offset > file.size()) return std::nullopt;
  const Index start = line_start_before(file, offset - 1);
  const std::string line = lines_at(file, start, offset - start);
  return std::ssize(line) == offset - start ? std::optional(line_digest(line)) : std::nullopt;
}

std::uint64_t digest_of_last(std::string_view lines) {
  return line_digest(lines.substr(lines.substr(0, lines.size() - 1).rfind('\n') + 1));
}

void read_log(const std::filesystem::path& directory, std::string_view log,
              const std::function<void(const std::string&)>& visit) {
  LogCursor cursor(directory, log);
  std::string text;
  cursor.for_each_line([&](std::string_view line) {
    try {
      visit(text = line);
    } catch (const Json::exception&) {
      cursor.warn_of_damage();
    }
  });
  cursor.finish();
}

void require_output_folder(const std::filesystem::path& directory) {
  if (std::filesystem::is_directory(directory) &&
      !(list_names(directory, kObservations).empty() && list_names(directory, kCandidates).empty()))
    return;
  throw UsageError(fmt::format("{}: it is no output folder of search or serve, since it has no {}",
                               directory.string(), kObservations));
}

// This is far faster than parsing, which matters for a log of millions of lines. Quotes inside a JSON string
// are escaped, so a user's text cannot match `opening`.
std::string_view take_text(std::string_view& line, std::string_view opening) {
  const std::size_t key = line.find(opening);
  if (key == std::string::npos) return {};
  line.remove_prefix(key + opening.size());
  return line.substr(0, line.find('"'));
}

std::string observation_of(std::string_view line) {
  return std::string(take_text(line, R"("observation":")"));
}

}  // namespace beamsift::io
