#include "io/logs/same_data.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "pipeline/core/stream.hpp"

namespace beamsift::io {
namespace {

bool has_header(const Json& record) { return record.contains("header") && !record.at("header").is_null(); }

bool names_recordings(const Json& record) {
  return std::ranges::any_of(texts_in(record, "recordings"), [](const auto& text) { return !text.empty(); });
}

// Returns the inputs, with an empty name for a stream. A stream is named after its port, which says nothing
// about its data.
std::vector<std::string> file_names(const Json& record) {
  std::vector<std::string> names = texts_in(record, "inputs");
  std::ranges::replace_if(names, names_stream, std::string());
  return names;
}

std::string header_text(const Json& record, std::initializer_list<const char*> fields) {
  Json values = Json::array();
  for (const char* field : fields) values.push_back(record.at("header").value(field, Json()));
  return to_line(values);
}

std::string band_text(const Json& record) { return header_text(record, {"fch1", "foff", "nchans", "tsamp"}); }

std::string scan_text(const Json& record) {
  return band_text(record) + header_text(record, {"tstart", "source", "ibeam"});
}

// Adds the keys of a record's header and file names. `kind` says whether the record names its recordings. Two
// records that both do need not find each other by these keys, which matters because a recorder may use one
// name or one header thousands of times.
void add_name_keys(std::vector<std::string>& keys, const Json& record, const char* kind) {
  keys.push_back(fmt::format("{} header {}", kind, digest(scan_text(record))));
  for (const std::string& name : file_names(record)) {
    if (!name.empty()) keys.push_back(fmt::format("{} file {}", kind, digest(name)));
  }
}

void add_digest_keys(std::vector<std::string>& keys, const Json& record, const char* list) {
  for (const std::string& text : texts_in(record, list)) {
    if (!text.empty()) keys.push_back(fmt::format("{} {}", list, text));
  }
}

// `names` are in order of time, and then of beam. A stream may have one name for all its beams. Formed
// beams share their files too, so each is the same only as the beam of its number.
std::multimap<std::string, Index> beams_by_name(const Json& record, const std::vector<std::string>& names) {
  const std::vector<Index> beams = record.at("beams");
  const bool formed = record.at("header").contains("antennas");
  std::multimap<std::string, Index> found;
  for (std::size_t i = 0; i < names.size(); ++i) {
    for (std::size_t j = 0; j < beams.size() && !names[i].empty(); ++j) {
      if (formed)
        found.emplace(fmt::format("{} {}", names[i], beams[j]), beams[j]);
      else if (names.size() % beams.size() != 0 || i % beams.size() == j)
        found.emplace(names[i], beams[j]);
    }
  }
  return found;
}

template <class Names>
std::vector<std::pair<Index, Index>> pair_beams(const Json& a, const Json& b, const Names& names_of) {
  std::set<std::pair<Index, Index>> pairs;
  const std::multimap<std::string, Index> others = beams_by_name(b, names_of(b));
  for (const auto& [name, beam] : beams_by_name(a, names_of(a))) {
    for (auto [other, end] = others.equal_range(name); other != end; ++other)
      pairs.emplace(beam, other->second);
  }
  return {pairs.begin(), pairs.end()};
}

std::optional<SharedData> shared_recordings(const Json& a, const Json& b) {
  const auto recordings = [](const Json& record) { return texts_in(record, "recordings"); };
  SharedData shared{.certain = true, .beams = pair_beams(a, b, recordings)};
  if (shared.beams.empty()) return std::nullopt;
  const std::vector<std::string> names = file_names(a);
  if (!names.empty() && !names.front().empty() && names == file_names(b) && recordings(a) == recordings(b))
    shared.shift_s = (start_mjd_of(a) - start_mjd_of(b)) * kDaySeconds;
  return shared;
}

bool overlap_in_time(const Json& a, const Json& b) {
  const Header first = header_from(a.at("header"));
  const Header second = header_from(b.at("header"));
  const double later_s = (second.start_mjd - first.start_mjd) * kDaySeconds;
  return later_s < first.duration_s() && -later_s < second.duration_s();
}

}  // namespace

double start_mjd_of(const Json& record) {
  return has_header(record) ? record.at("header").at("tstart").get<double>() : 0;
}

std::string content_key(const std::string& digest) { return "content " + digest; }

std::string start_key(double start_mjd) { return fmt::format("start {}", start_mjd); }

std::vector<std::string> keys_of(const Json& record) {
  std::vector<std::string> keys;
  add_digest_keys(keys, record, "content");
  if (!has_header(record)) return keys;
  if (!record.contains("content")) keys.push_back(start_key(start_mjd_of(record)));
  add_digest_keys(keys, record, "recordings");
  add_name_keys(keys, record, names_recordings(record) ? "named" : "unnamed");
  return keys;
}

std::vector<std::string> keys_sought_by(const Json& record) {
  std::vector<std::string> keys;
  if (!has_header(record)) return keys;
  add_digest_keys(keys, record, "recordings");
  add_name_keys(keys, record, "unnamed");
  if (!names_recordings(record)) add_name_keys(keys, record, "named");
  return keys;
}

std::optional<SharedData> shared_data(const Json& a, const Json& b) {
  if (!has_header(a) || !has_header(b) || a.value("node", "") != b.value("node", "")) return std::nullopt;
  if (names_recordings(a) && names_recordings(b)) return shared_recordings(a, b);

  if (auto beams = pair_beams(a, b, file_names);
      !beams.empty() && band_text(a) == band_text(b) && overlap_in_time(a, b)) {
    // With the same files, length and settings, a second id means that a file was touched or rewritten.
    const auto search = [](const Json& record) {
      return std::tie(record.at("inputs"), record.at("settings"), record.at("header").at("nspectra"));
    };
    return SharedData{.certain = search(a) != search(b), .beams = std::move(beams)};
  }
  if (scan_text(a) != scan_text(b)) return std::nullopt;
  SharedData shared;
  for (const Json& beam : a.at("beams")) shared.beams.emplace_back(beam, beam);
  return shared;
}

}  // namespace beamsift::io
