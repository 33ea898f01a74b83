#include "io/logs/log_pages.hpp"

#include <algorithm>

namespace beamsift::io {
namespace {

// Gives the pieces between a file's line ends, last first. The first piece is what follows the last end.
class PieceReader {
 public:
  PieceReader(const File& file, Range bytes) : file_(file), unread_(bytes), start_(bytes.end + 1) {}

  bool done() const { return start_ <= unread_.begin; }
  // Of the last piece.
  Index start() const { return start_; }

  std::string_view next() {
    constexpr Index kBlockBytes = 256 << 10;
    held_.resize(start_ - 1 - unread_.end);
    std::size_t end = 0;
    while ((end = held_.rfind('\n')) == std::string::npos && !unread_.empty()) {
      const Index count = std::min(std::max(kBlockBytes, std::ssize(held_)), unread_.size());
      held_.insert(0, count, '\0');
      unread_.end -= count;
      if (!file_.read_at(unread_.end, std::as_writable_bytes(std::span(held_).first(count))))
        throw LogRotated();
    }
    start_ = unread_.end + static_cast<Index>(end + 1);
    return std::string_view(held_).substr(end + 1);
  }

 private:
  const File& file_;
  Range unread_;
  Index start_;
  std::string held_;  // from the end of what is unread
};

template <class Found>
Found unless_rotated(Found found) {
  if (!found) throw LogRotated();
  return found;
}

}  // namespace

PageEnds read_backwards(const std::filesystem::path& directory, std::string_view log,
                        const PageLimits& limits, const std::function<bool(std::string_view)>& visit) {
  const std::vector<LogFile> files = written_generations(directory, log);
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
    PieceReader reader(*file, {number == from.file ? std::min(end, from.offset) : 0, end});
    reader.next();
    if (number + 1 == count) ends.newer = place_at(reader.start());
    while (!reader.done() && budget > 0) {
      const std::string_view line = reader.next();
      budget = visit(line) ? budget - std::ssize(line) - 1 : 0;
    }
    if (!reader.done()) ends.older = place_at(reader.start());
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
