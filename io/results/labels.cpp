#include "io/results/labels.hpp"

#include <fcntl.h>
#include <spdlog/spdlog.h>

#include <fstream>

#include "io/results/listing.hpp"
#include "pipeline/core/errors.hpp"
#include "pipeline/core/text.hpp"

namespace beamsift::io {

constexpr std::string_view kLabels = "labels.jsonl";

void add_label(const std::filesystem::path& directory, const std::string& id, const std::string& label) {
  // A label is a word or a short remark, which must fit in a table's row.
  constexpr std::size_t kMostLabelBytes = 80;
  if (label.empty() || label.size() > kMostLabelBytes || label.starts_with(' ') || label.ends_with(' ') ||
      printable(as_logged(label)) != label)
    throw UsageError("a label is one line of UTF-8, of 1 to 80 bytes, with no space at either end");
  require_candidate(directory, id);
  const std::chrono::duration<double> now = std::chrono::system_clock::now().time_since_epoch();
  std::string line = to_line({{"id", id},
                              {"label", label == kNoValue ? Json() : Json(label)},
                              {"utc", utc(kUnixEpochMjd, now.count())}});
  File file(directory / kLabels, O_RDWR | O_CREAT | O_APPEND);
  // A crash may have left an unfinished line, which must not swallow this one.
  if (const Index size = file.size(); line_start_before(file, size) != size) line.insert(line.begin(), '\n');
  file.write(line);
  file.sync();
}

std::unordered_map<std::string, std::string> read_labels(const std::filesystem::path& directory) {
  std::unordered_map<std::string, std::string> labels;
  const std::filesystem::path path = directory / kLabels;
  if (!std::filesystem::exists(path)) return labels;
  std::ifstream file(path);
  if (!file) throw std::system_error(errno, std::generic_category(), path.string());
  std::string line;
  for (Index number = 1; std::getline(file, line); ++number) {
    if (line.find_first_not_of(" \r") == std::string::npos) continue;
    try {
      const Json entry = Json::parse(line);
      const std::string id = entry.at("id");
      if (entry.at("label").is_null()) {
        labels.erase(id);
      } else {
        labels.insert_or_assign(id, entry.at("label").get<std::string>());
      }
    } catch (const Json::exception&) {
      spdlog::warn("{}:{}: skipping a line that is not a label", path.string(), number);
    }
  }
  return labels;
}

}  // namespace beamsift::io
