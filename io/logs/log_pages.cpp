#include "io/logs/log_pages.hpp"

#include <fmt/core.h>

#include <sstream>

#include "io/logs/log_files.hpp"
#include "pipeline/data/errors.hpp"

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
        throw std::runtime_error("the log could not be read");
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

}  // namespace

LogPlace LogPlace::parse(const std::string& text) {
  LogPlace place;
  char separator = 0;
  std::istringstream(text) >> place.inode >> separator >> place.offset;
  if (place.text() != text || place.offset < 0)
    throw UsageError(fmt::format("'{}' is not a place that an earlier page gave", text));
  return place;
}

std::string LogPlace::text() const { return fmt::format("{}.{}", inode, offset); }

PageEnds read_backwards(const std::filesystem::path& directory, std::string_view log,
                        const PageLimits& limits, const std::function<bool(std::string_view)>& visit) {
  std::vector<LogFile> files = written_generations(directory, log);
  const auto holds = [](const LogFile& file, const std::optional<LogPlace>& place) {
    return place && place->inode == file.inode;
  };
  while (limits.before && !files.empty() && !holds(files.back(), limits.before)) files.pop_back();
  PageEnds ends;
  Index budget = limits.most_bytes;
  for (auto file = files.rbegin(); file != files.rend(); ++file) {
    const std::unique_ptr<File> opened = file->open();
    if (!opened) throw std::runtime_error("the log is being rotated; ask again");
    const Index size = opened->size();
    const Index end = holds(*file, limits.before) ? std::min(size, limits.before->offset) : size;
    const Index begin = holds(*file, limits.after) ? std::min(end, limits.after->offset) : 0;
    PieceReader reader(*opened, {begin, end});
    reader.next();
    if (file == files.rbegin()) ends.newer = {file->inode, reader.start()};
    while (!reader.done()) {
      if (budget <= 0) {
        ends.older = {file->inode, reader.start()};
        return ends;
      }
      const std::string_view line = reader.next();
      budget = visit(line) ? budget - std::ssize(line) - 1 : 0;
    }
    if (holds(*file, limits.after)) break;
  }
  return ends;
}

}  // namespace beamsift::io
