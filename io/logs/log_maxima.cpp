#include "io/logs/log_maxima.hpp"

#include <spdlog/spdlog.h>
#include <unistd.h>

#include <fstream>
#include <sstream>

namespace beamsift::io {
namespace {

constexpr std::string_view kMaximaName = ".maxima";
enum MaximaColumn : std::size_t { kRowBegin, kRowEnd, kRowKind, kRowVerdict, kRowValues };
// gzip makes a log about this many times smaller. It serves only to judge whether the cache is worth writing.
constexpr Index kGzipFactor = 8;

}  // namespace

LogMaxima::LogMaxima(std::filesystem::path directory) : directory_(std::move(directory)) {
  for (const LoggedField& field : logged_fields()) {
    if (field.type == LoggedField::Type::number || field.type == LoggedField::Type::integer)
      fields_.push_back(field.name);
  }
  for (const LogFile& listed : written_generations(directory_, kCandidates)) files_.push_back({listed});
  load();
}

Json LogMaxima::layout() const {
  Json kinds = Json::array();
  for (const SearchKind* kind : search_kinds()) kinds.push_back(kind->name);
  return {{"fields", fields_}, {"kinds", kinds}};
}

// The file is a digest of the rest, and then CBOR.
void LogMaxima::load() {
  std::ostringstream content;
  content << std::ifstream(directory_ / kMaximaName, std::ios::binary).rdbuf();
  const std::string_view bytes = content.view();
  std::uint64_t digest = 0;
  if (bytes.size() < sizeof(digest)) return;
  std::memcpy(&digest, bytes.data(), sizeof(digest));
  if (digest != line_digest(bytes.substr(sizeof(digest)))) return;
  const Json saved = Json::from_cbor(bytes.substr(sizeof(digest)), true, false);
  if (!saved.is_object() || saved.value("layout", Json()) != layout()) return;
  for (const Json& entry : saved.at("files")) {
    const auto file = std::ranges::find(files_, entry.at("id").get<std::uint64_t>(),
                                        [](const Covered& one) { return one.listed.id; });
    if (file == files_.end()) continue;
    const Json::binary_t& rows = entry.at("rows").get_binary();
    *file = {file->listed,
             nullptr,
             entry.at("bytes"),
             entry.at("last_line"),
             entry.at("damaged"),
             entry.at("whole").get<bool>() && file->listed.compressed,
             std::vector<double>(rows.size() / sizeof(double))};
    std::ranges::copy(std::as_bytes(std::span(rows)), std::as_writable_bytes(std::span(file->rows)).begin());
    // A file that was written anew from the same first line has the same id.
    if (!file->listed.compressed && digest_before(open(*file), file->bytes) != file->last_line)
      *file = {file->listed};
  }
}

void LogMaxima::save() const {
  Json files = Json::array();
  for (const Covered& file : files_) {
    const auto* bytes = reinterpret_cast<const std::uint8_t*>(file.rows.data());
    files.push_back({{"id", file.listed.id},
                     {"bytes", file.bytes},
                     {"last_line", file.last_line},
                     {"damaged", file.damaged},
                     {"whole", file.whole},
                     {"rows", Json::binary(std::vector(bytes, bytes + file.rows.size() * sizeof(double)))}});
  }
  std::string content;
  Json::to_cbor({{"layout", layout()}, {"files", files}}, content);
  const std::uint64_t digest = line_digest(content);
  content.insert(0, reinterpret_cast<const char*>(&digest), sizeof(digest));
  // Each writer has a name of its own, so that what one user's process leaves behind stops no other's.
  const std::filesystem::path own = directory_ / fmt::format("{}-{}", kMaximaName, gettid());
  std::error_code ignored;
  try {
    if (!std::filesystem::is_directory(directory_)) return;
    write_file(own, content);
    std::filesystem::rename(own, directory_ / kMaximaName);
  } catch (const std::system_error& error) {
    spdlog::debug("{}", error.what());
    for (const char* suffix : {"", ".part"}) std::filesystem::remove(own.string() + suffix, ignored);
  }
}

// Only one file is open at a time, since a compressed one takes its whole size in the temporary folder.
const File& LogMaxima::open(Covered& file) {
  if (file.opened) return *file.opened;
  for (Covered& other : files_) other.opened.reset();
  if (!(file.opened = file.listed.open())) throw LogRotated();
  return *file.opened;
}

Index LogMaxima::bytes_lacking() const {
  Index lacking = 0;
  for (const Covered& file : files_) {
    std::error_code gone;
    const auto size = static_cast<Index>(std::filesystem::file_size(file.listed.path, gone));
    if (!gone && !file.whole) lacking += file.listed.compressed ? kGzipFactor * size : size - file.bytes;
  }
  return lacking;
}

void LogMaxima::add_stretch(Covered& file, std::string_view lines) {
  std::map<std::pair<const SearchKind*, Verdict>, std::size_t> starts;  // of the stretch's rows
  for_each_line(lines, [&](std::string_view text) {
    const Candidate* candidate = parser_.parse(text);
    if (candidate == nullptr) return void(++file.damaged);
    const auto [start, fresh] = starts.try_emplace({candidate->kind, candidate->verdict}, file.rows.size());
    if (fresh) {
      const Index kind = std::ranges::find(search_kinds(), candidate->kind) - search_kinds().begin();
      for (const Index value :
           {file.bytes, file.bytes + std::ssize(lines), kind, static_cast<Index>(candidate->verdict)})
        file.rows.push_back(static_cast<double>(value));
      file.rows.resize(file.rows.size() + fields_.size(), -INFINITY);
    }
    auto& columns = columns_[&parser_.fields()];
    for (std::size_t i = columns.empty() ? 0 : fields_.size(); i < fields_.size(); ++i) {
      if (const Field* field = find_field(parser_.fields(), fields_[i]))
        columns.emplace_back(field, kRowValues + i);
    }
    double* row = &file.rows[start->second];
    for (const auto& [field, column] : columns) {
      if (const double value = number_of(*field); value > row[column]) row[column] = value;
    }
  });
  file.bytes += std::ssize(lines);
  file.last_line = digest_of_last(lines);
}

void LogMaxima::catch_up(const std::stop_token& stop) {
  // So much takes about a second, so the user is told why.
  constexpr Index kNotableBytes = 512 * kMebibyte;
  if (bytes_lacking() > kNotableBytes)
    spdlog::info("{}: finding the maxima of its log, which is done once", directory_.string());
  const bool worth_saving = far_behind();
  for (Covered& file : files_) {
    if (file.whole || stop.stop_requested()) continue;
    if (digest_before(open(file), file.bytes) != file.last_line) file = {file.listed, file.opened};
    std::string lines;
    while (!stop.stop_requested() && !(lines = lines_at(open(file), file.bytes, kMebibyte)).empty())
      add_stretch(file, lines);
    if (!file.listed.is(open(file))) throw LogRotated();
    file.whole = file.listed.compressed && !stop.stop_requested();
  }
  if (worth_saving) save();
}

std::vector<LogMaxima::Stretch> LogMaxima::stretches(const std::string& field,
                                                     const CandidateFilter& filter) const {
  const std::size_t column = std::ranges::find(fields_, field) - fields_.begin();
  std::vector<bool> admitted;  // by kind, and then by verdict
  for (const SearchKind* kind : search_kinds()) {
    for (std::size_t verdict = 0; verdict < kVerdictNames.size(); ++verdict)
      admitted.push_back(filter.leaves_room_for(*kind) &&
                         filter.admits_verdict(static_cast<Verdict>(verdict)));
  }
  std::vector<Stretch> found;
  for (std::size_t file = 0; file < files_.size(); ++file) {
    for (std::size_t start = 0; start < files_[file].rows.size(); start += kRowValues + fields_.size()) {
      const double* row = &files_[file].rows[start];
      if (!admitted.at(std::lround(row[kRowKind] * kVerdictNames.size() + row[kRowVerdict]))) continue;
      const Range bytes{static_cast<Index>(row[kRowBegin]), static_cast<Index>(row[kRowEnd])};
      if (found.empty() || found.back().file != file || found.back().bytes != bytes)
        found.push_back({file, bytes, -INFINITY});
      found.back().highest =
          column < fields_.size() ? std::max(found.back().highest, row[kRowValues + column]) : INFINITY;
    }
  }
  return found;
}

// A compressed file stays unpacked, since a ranking may come back to it.
std::string LogMaxima::read(const Stretch& stretch) {
  Covered& file = files_[stretch.file];
  if (!file.opened && !(file.opened = file.listed.open())) throw LogRotated();
  std::string lines = lines_at(*file.opened, stretch.bytes.begin, stretch.bytes.size());
  if (!file.listed.is(*file.opened)) throw LogRotated();
  if (!file.listed.compressed) file.opened.reset();
  return lines;
}

Index LogMaxima::damaged_lines() const {
  Index count = 0;
  for (const Covered& file : files_) count += file.damaged;
  return count;
}

void keep_maxima_up(const std::filesystem::path& directory, const std::stop_token& stop) try {
  LogMaxima maxima(directory);
  if (maxima.far_behind()) maxima.catch_up(stop);
} catch (const std::runtime_error& error) {
  spdlog::debug("{}", error.what());
}

}  // namespace beamsift::io
