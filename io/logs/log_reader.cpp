#include "io/logs/log_reader.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <sstream>

#include "pipeline/core/errors.hpp"

namespace beamsift::io {
namespace {

// The inode may since have gone to another file, so the offset must also be the start of a line.
Located locate_by_inode(const LogPlace& place, const std::vector<LogFile>& files) {
  for (std::size_t i = 0; i < files.size(); ++i) {
    const auto file = files[i].compressed ? nullptr : files[i].open();
    if (file && file->inode() == place.inode && digest_before(*file, place.offset)) return {i, place.offset};
  }
  return {};
}

// Returns `found`, or throws LogRotated if it is empty or false.
template <class Found>
Found unless_rotated(Found found) {
  if (!found) throw LogRotated();
  return found;
}

}  // namespace

LogPlace LogPlace::parse(const std::string& text) {
  LogPlace place;
  char separator = 0;
  std::istringstream in(text);
  if (text.find('-') == std::string::npos) {
    in >> place.inode >> separator >> place.offset;
    if (fmt::format("{}.{}", place.inode, place.offset) == text) return place;
  } else {
    std::uint64_t changed = 0;
    in >> std::hex >> place.file >> separator >> place.last_line >> separator >> changed >> separator >>
        std::dec >> place.offset;
    place.changed = std::chrono::nanoseconds(changed);
    if (place.text() == text && place.offset >= 0) return place;
  }
  throw UsageError(fmt::format("'{}' is not a place that an earlier page gave", text));
}

std::string LogPlace::text() const {
  if (inode != 0) return fmt::format("{}.{}", inode, offset);
  return fmt::format("{:x}-{:x}-{:x}.{}", file, last_line, static_cast<std::uint64_t>(changed.count()),
                     offset);
}

std::optional<Located> locate(const LogPlace& place, const std::vector<LogFile>& files) {
  if (place.inode != 0) return locate_by_inode(place, files);
  if (place.file == 0) return Located{};
  const auto number = [&](auto found) { return static_cast<std::size_t>(found - files.begin()); };
  const auto own = std::ranges::find(files, place.file, &LogFile::id);
  if (own == files.end()) {
    const auto later = [&](const LogFile& other) { return other.current || other.changed >= place.changed; };
    return Located{number(std::ranges::find_if(files, later))};
  }
  const auto file = own->open();
  if (!file) return std::nullopt;
  if (digest_before(*file, place.offset) == place.last_line) return Located{number(own), place.offset};
  // The file was written anew from the same first line, as after a power cut. Reading starts again at its
  // beginning, because to repeat lines is better than to lose them.
  const Index end = line_start_before(*file, file->size());
  if (own->current || place.offset <= end) return Located{number(own)};

  // The file is a rotated copy that lacks the last lines. If a LogWriter was running, it has put those at the
  // start of the next file.
  if (own + 1 == files.end()) return Located{files.size()};
  const auto next = (own + 1)->open();
  if (!next) return std::nullopt;
  const Index lacking = place.offset - end;
  return Located{number(own + 1), digest_before(*next, lacking) == place.last_line ? lacking : 0};
}

// The check comes after the read, because the file may be emptied and filled again at any moment.
std::string LogCursor::read(Index most_bytes) {
  if (!file_) return {};
  std::string lines = lines_at(*file_, place_.offset, most_bytes);
  const std::chrono::nanoseconds changed = listed_.compressed ? listed_.changed : file_->changed();
  if (digest_before(*file_, place_.offset) != place_.last_line || !listed_.is(*file_)) {
    file_.reset();
    return {};
  }
  if (lines.empty()) return {};
  place_ = {listed_.id, digest_of_last(lines), changed, place_.offset + std::ssize(lines)};
  return lines;
}

void LogCursor::move_to(const LogFile& listed, Index offset) {
  std::shared_ptr<const File> file = listed.open();
  const std::optional<std::uint64_t> last_line = file ? digest_before(*file, offset) : std::nullopt;
  if (!last_line || !listed.is(*file)) return;
  note_if_torn();
  listed_ = listed;
  file_ = std::move(file);
  place_ = {listed.id, *last_line, listed.changed, offset};
}

void LogCursor::for_each_line(const std::function<void(std::string_view)>& visit) {
  for (std::string lines; !(lines = take(kMebibyte)).empty();) {
    if (place_.offset == std::ssize(lines)) line_number_ = 0;
    io::for_each_line(lines, [&](std::string_view line) {
      ++line_number_;
      visit(line);
    });
  }
}

void LogCursor::warn_of_damage(std::string_view more) const {
  spdlog::warn("{}:{}: skipping a line that is not a log record{}", listed_.path.string(), line_number_,
               more);
}

void LogCursor::finish() const {
  note_if_torn();
  // The cursor moves to a new file only once that has a whole line.
  std::error_code absent;
  if (const auto bytes = std::filesystem::file_size(directory_ / log_, absent);
      !is_current() && !absent && bytes > 0)
    spdlog::warn("{}: skipping an unfinished last line", (directory_ / log_).string());
}

void LogCursor::note_if_torn() const {
  if (file_ && place_.offset < file_->size())
    spdlog::warn("{}: skipping an unfinished last line", listed_.path.string());
}

// A writer may go on in a renamed file for a while, so a file is finished only once a later one has a line.
std::string LogCursor::take(Index most_bytes) {
  for (;;) {
    if (std::string lines = read(most_bytes); !lines.empty() || is_current()) return lines;
    const std::vector<LogFile> files = written_generations(directory_, log_);
    if (std::string lines = read(most_bytes); !lines.empty()) return lines;
    const auto own = std::ranges::find(files, place_.file, &LogFile::id);
    if (file_ && own != files.end() && !own->current) {
      if (own + 1 == files.end()) return {};
      // Go on to the next file, unless a compressed copy has replaced this one and may lack its last lines.
      if (!own->compressed || listed_.compressed) {
        move_to(*(own + 1), 0);
        continue;
      }
    }
    const std::optional<Located> found = locate(place_, files);
    if (!found) continue;
    if (found->file == files.size()) return {};
    move_to(files[found->file], found->offset);
  }
}

LogTail::LogTail(const std::filesystem::path& directory) : cursor_(directory, kCandidates) {
  require_output_folder(directory);
}

void LogTail::poll(const Visit& visit) {
  constexpr Index kMostWarnings = 10;
  cursor_.for_each_line([&](std::string_view text) {
    if (const Candidate* candidate = parser_.parse(text)) return visit(*candidate, text);
    if (++skipped_ <= kMostWarnings)
      cursor_.warn_of_damage(skipped_ == kMostWarnings ? ", and any more in silence" : "");
  });
}

void LogTail::finish(const Visit& visit) {
  poll(visit);
  cursor_.finish();
}

PageEnds read_backwards(const std::filesystem::path& directory, std::string_view log,
                        const PageLimits& limits, const std::function<bool(std::string_view)>& visit) {
  const std::vector<LogFile> files = written_generations(directory, log);
  constexpr Index kBlockBytes = 256 << 10;
  const Located from = limits.after ? *unless_rotated(locate(*limits.after, files)) : Located{};
  const Located to = limits.before ? *unless_rotated(locate(*limits.before, files)) : Located{files.size()};
  PageEnds ends{.newer = limits.after.value_or(LogPlace{})};
  Index budget = limits.most_bytes;
  const std::size_t count = std::min(to.file + 1, files.size());
  for (std::size_t number = count; number-- > from.file && !ends.older;) {
    const LogFile& listed = files[number];
    const std::shared_ptr<const File> file = unless_rotated(listed.open());
    const auto place_at = [&](Index offset) {
      return LogPlace{listed.id, *unless_rotated(digest_before(*file, offset)), listed.changed, offset};
    };
    const Index end = number == to.file ? to.offset : file->size();
    const Index begin = number == from.file ? std::min(end, from.offset) : 0;
    Index start = std::max(begin, line_start_before(*file, end));  // of the last line that was visited
    if (number + 1 == count) ends.newer = place_at(start);
    // `block` holds the whole lines that end at `start`.
    for (std::string block; start > begin && budget > 0;) {
      if (block.empty()) {
        const Index first = std::max(begin, line_start_before(*file, start - kBlockBytes));
        unless_rotated(file->size() >= start);
        block.resize(start - first);
        unless_rotated(file->read_at(first, std::as_writable_bytes(std::span(block))));
      }
      block.pop_back();
      const std::string_view line = std::string_view(block).substr(block.rfind('\n') + 1);
      start -= std::ssize(line) + 1;
      budget = visit(line) ? budget - std::ssize(line) - 1 : 0;
      block.resize(block.size() - line.size());
    }
    if (start > begin) ends.older = place_at(start);
    unless_rotated(listed.is(*file));
  }
  return ends;
}

LogPlace end_of_log(const std::filesystem::path& directory, std::string_view log) {
  for (;;) {
    try {
      return read_backwards(directory, log, {.most_bytes = 0}, {}).newer;
    } catch (const LogRotated&) {
      continue;
    }
  }
}

}  // namespace beamsift::io
