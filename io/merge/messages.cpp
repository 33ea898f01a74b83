#include "io/merge/messages.hpp"

#include <spdlog/spdlog.h>

#include "io/logs/log_files.hpp"

namespace beamsift::io {
namespace {

constexpr std::size_t kMostListedGaps = 1000;

// Halves the longest of those lists or texts until the record has at most that many bytes. Returns whether it
// does. Each keeps its first entry, so the record keeps its form.
bool shorten(Json& record, std::initializer_list<const char*> fields, Index most_bytes) {
  while (std::ssize(to_line(record)) > most_bytes) {
    record["shortened"] = true;
    Json* longest = nullptr;
    for (const char* field : fields) {
      const Json::json_pointer pointer(field);
      if (!record.contains(pointer)) continue;
      Json& value = record.at(pointer);
      if ((value.is_string() ? value.get_ref<const std::string&>().size() : value.size()) < 2) continue;
      if (longest == nullptr || to_line(value).size() > to_line(*longest).size()) longest = &value;
    }
    if (longest == nullptr) return false;
    if (longest->is_string()) {
      auto& text = longest->get_ref<std::string&>();
      text.resize(text.size() / 2);
    } else {
      longest->erase(longest->begin() + static_cast<Index>(longest->size() / 2), longest->end());
    }
  }
  return true;
}

// Empty if it cannot be made to fit. The weakest beams go first.
std::string shortened_line(std::string_view text, Index most_bytes) {
  Json line = Json::parse(text, nullptr, false);
  if (!line.is_object()) return {};
  if (Json& beams = line["beams"]; beams.is_array()) {
    std::stable_sort(beams.begin(), beams.end(),
                     [](const Json& a, const Json& b) { return a.value("snr", 0.0) > b.value("snr", 0.0); });
  }
  return shorten(line, {"/beams", "/source", "/reason"}, most_bytes) ? to_line(line) : "";
}

}  // namespace

std::string MessagePacker::head(const char* about, const Json& record) const {
  return to_line({{"schema", 1},
                  {"about", about},
                  {"node", settings_.node},
                  {"first_beam", settings_.first_beam},
                  {"observations", record.is_null() ? Json::array() : Json::array({record})}});
}

std::vector<std::string> MessagePacker::pack(const char* about, Json record, std::string_view lines) const {
  const std::string bare = head(about, Json());
  const Index room = most_bytes_ - std::ssize(bare);
  const auto leave_out = [&](const std::string& what) {
    spdlog::error("{} is not published, as the broker takes only {} bytes; raise its max_payload", what,
                  most_bytes_);
  };
  if (record.is_object()) {
    if (Json& gaps = record["not_searched"]; gaps.size() > kMostListedGaps)
      gaps.erase(gaps.begin() + kMostListedGaps, gaps.end());
    if (!shorten(record,
                 {"/not_searched", "/inputs", "/recordings", "/content", "/error", "/header/source",
                  "/settings/masks", "/settings/beams/positions", "/positions"},
                 room)) {
      leave_out("the record of observation " + record.value("observation", ""));
      record = nullptr;
    }
  }

  // Each message has the record if there is room. Otherwise it has just been sent in an earlier one.
  const std::string full = head(about, record);
  std::vector<std::string> messages;
  if (!record.is_null()) messages.push_back(full);
  for_each_line(lines, [&](std::string_view text) {
    const std::string line = std::ssize(text) < room ? std::string(text) + '\n' : shortened_line(text, room);
    if (line.empty()) return leave_out(fmt::format("candidate {}", take_text(text, R"("id":")")));
    const auto fits_after = [&](const std::string& start) {
      return std::ssize(start) + std::ssize(line) <= most_bytes_;
    };
    if (messages.empty() || !fits_after(messages.back())) messages.push_back(fits_after(full) ? full : bare);
    messages.back() += line;
  });
  return messages;
}

}  // namespace beamsift::io
