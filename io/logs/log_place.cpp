#include "io/logs/log_place.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>

#include "pipeline/core/errors.hpp"

namespace beamsift::io {
namespace {

// An inode may since have gone to another file. So the offset must also be a line's start.
Located locate_by_inode(const LogPlace& place, const std::vector<LogFile>& files) {
  for (std::size_t i = 0; i < files.size(); ++i) {
    const auto file = files[i].compressed ? nullptr : files[i].open();
    if (file && file->inode() == place.inode && digest_before(*file, place.offset)) return {i, place.offset};
  }
  return {};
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
  // It was written anew from the same first line, as after a power cut. To repeat is better than to lose.
  const Index end = line_start_before(*file, file->size());
  if (own->current || place.offset <= end) return Located{number(own)};

  // A copy that lacks the last lines. If LogWriter was running, it has put them at the start of the next
  // file.
  if (own + 1 == files.end()) return Located{files.size()};
  const auto next = (own + 1)->open();
  if (!next) return std::nullopt;
  const Index lacking = place.offset - end;
  return Located{number(own + 1), digest_before(*next, lacking) == place.last_line ? lacking : 0};
}

}  // namespace beamsift::io
