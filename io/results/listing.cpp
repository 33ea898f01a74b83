#include "io/results/listing.hpp"

#include <spdlog/spdlog.h>

#include <charconv>

#include "io/logs/log_index.hpp"
#include "io/logs/log_maxima.hpp"
#include "io/logs/repeats.hpp"
#include "io/results/labels.hpp"
#include "io/sky/annotation.hpp"
#include "pipeline/core/errors.hpp"

namespace beamsift::io {
namespace {

// A candidate's place in a ranking. The first is the least.
struct Rank {
  bool operator<(const Rank& other) const {
    return std::tie(other.number, other.text, file, offset) <
           std::tie(number, text, other.file, other.offset);
  }

  double number;
  std::string text;
  std::size_t file;
  Index offset;
};

void require_sortable(const std::string& name) {
  std::vector<std::string> names;
  for (const LoggedField& field : logged_fields()) {
    if (field.type != LoggedField::Type::list) names.push_back(field.name);
  }
  if (std::ranges::count(names, name) == 0)
    throw UsageError(fmt::format("'{}' is not a field to sort by: {}", name, fmt::join(names, ", ")));
}

// No less than the number that a line of JSON has under `key`, which is a name with its quotes. Objects
// inside the line may have that key too. This takes a tenth of the time of parsing the line.
double bound_in(std::string_view line, std::string_view key) {
  double bound = -INFINITY;
  while (const void* found = memmem(line.data(), line.size(), key.data(), key.size())) {
    line.remove_prefix(static_cast<const char*>(found) - line.data() + key.size());
    line.remove_prefix(std::min(line.find_first_not_of(": \t"), line.size()));
    double value = -INFINITY;
    std::from_chars(line.data(), line.data() + line.size(), value);
    bound = std::fmax(bound, value);
  }
  return bound;
}

// Reads the stretches with the highest values first, until no other can hold a candidate that would be
// listed.
std::map<Rank, std::string> rank_log(const std::filesystem::path& directory, const Ranking& ranking,
                                     const CandidateFilter& filter, LateFields& late,
                                     const std::stop_token& stop) {
  LogMaxima maxima(directory);
  maxima.catch_up(stop);
  if (const Index damaged = maxima.damaged_lines(); damaged > 0)
    spdlog::warn("{}: skipping {} line(s) that are not log records", (directory / kCandidates).string(),
                 damaged);
  std::vector<LogMaxima::Stretch> stretches = maxima.stretches(ranking.field, filter);
  std::ranges::stable_sort(stretches, std::greater{}, &LogMaxima::Stretch::highest);

  std::map<Rank, std::string> lines;
  const auto has_room_for = [&](const Rank& rank) {
    return std::ssize(lines) != ranking.count || rank < lines.rbegin()->first;
  };
  const std::string key = fmt::format("\"{}\"", ranking.field);
  Repeats repeats(directory);
  CandidateParser parser;
  for (const LogMaxima::Stretch& stretch : stretches) {
    if (stop.stop_requested()) return {};
    if (!has_room_for({stretch.highest, {}, stretch.file, stretch.bytes.begin})) break;
    const bool is_text = stretch.highest == INFINITY;
    const std::string block = maxima.read(stretch);
    for_each_line(block, [&](std::string_view text) {
      Rank rank{-INFINITY, {}, stretch.file, stretch.bytes.begin + (text.data() - block.data())};
      if (!is_text && !has_room_for({bound_in(text, key), {}, rank.file, rank.offset})) return;
      const Candidate* logged = parser.parse(text);
      if (logged == nullptr) return;
      if (const Field* field = find_field(parser.fields(), ranking.field)) {
        rank.number = std::fmax(rank.number, number_of(*field));
        if (is_text && value_of(*field).is_string()) rank.text = value_of(*field);
      }
      if (!has_room_for(rank)) return;
      late.pass_on(*logged, text, [&](const Candidate& candidate, std::string_view /*amended*/) {
        if (repeats.shows(candidate, filter)) lines.emplace(std::move(rank), text);
      });
      if (ranking.count && std::ssize(lines) > *ranking.count) lines.erase(std::prev(lines.end()));
      if (std::ssize(lines) > Ranking::kMostRanked)
        throw UsageError("past the limit of a million candidates to sort; add --top or filters");
    });
  }
  return lines;
}

}  // namespace

const LoggedObservation* ObservationCache::find(const std::string& id) {
  // The log has each observation's candidates close together, so this is many more than are needed at once.
  constexpr std::size_t kMostHeld = 1024;
  auto found = held_.find(id);
  if (found == held_.end()) {
    if (held_.size() >= kMostHeld) held_.clear();
    found = held_.emplace(id, find_observation(directory_, id)).first;
  }
  return found->second ? &*found->second : nullptr;
}

LateFields::LateFields(const std::filesystem::path& directory, std::shared_ptr<const Catalogue> catalogue)
    : labels_(read_labels(directory)), catalogue_(std::move(catalogue)), observations_(directory) {}

void LateFields::pass_on(const Candidate& candidate, std::string_view text, const LogTail::Visit& visit) {
  const auto label = labels_.find(candidate.id);
  std::string known = candidate.known;
  if (catalogue_) {
    static const SearchFrame unknown;
    const SearchFrame* frame = observations_.find(candidate.observation);
    if (frame == nullptr) frame = &unknown;
    known = known_source(candidate, *catalogue_, frame->header, frame->settings);
  }
  if (label == labels_.end() && known == candidate.known) return visit(candidate, text);
  Candidate amended = candidate;
  Json record = Json::parse(text);
  if (known != candidate.known) record["known"] = value_of({"known", &(amended.known = known)});
  if (label != labels_.end()) record["label"] = amended.label = label->second;
  visit(amended, LoggedCandidate::of({}, record).text);
}

std::optional<Candidate> find_by_id(const std::filesystem::path& directory, const std::string& id,
                                    const std::optional<LogPlace>& before) {
  // So much of the log is read backwards before its index is asked. A page of results covers no more.
  constexpr Index kMostBytesBack = 64 * kMebibyte;
  CandidateParser parser;
  std::optional<Candidate> found;
  const auto look_at = [&](std::string_view text) {
    const Candidate* candidate = text.find(id) != std::string_view::npos ? parser.parse(text) : nullptr;
    if (candidate != nullptr && candidate->id == id) found = *candidate;
    return !found;
  };
  read_backwards(directory, kCandidates, {.before = before, .most_bytes = kMostBytesBack}, look_at);
  if (!found)
    look_at(LogIndex::for_reading(directory)->find_candidate(observation_in_id(id), id).value_or(""));
  return found;
}

Candidate require_candidate(const std::filesystem::path& directory, const std::string& id) {
  require_output_folder(directory);
  std::optional<Candidate> found = despite_rotation([&] { return find_by_id(directory, id); });
  if (!found) throw UsageError(fmt::format("{}: no candidate has the id '{}'", directory.string(), id));
  return std::move(*found);
}

void for_each_ranked(const std::filesystem::path& directory, const Ranking& ranking,
                     const CandidateFilter& filter, LateFields& late, const LogTail::Visit& visit,
                     const std::stop_token& stop) {
  require_output_folder(directory);
  require_sortable(ranking.field);
  CandidateParser parser;
  for (const auto& [rank, text] :
       despite_rotation([&] { return rank_log(directory, ranking, filter, late, stop); }))
    late.pass_on(*parser.parse(text), text, visit);
}

}  // namespace beamsift::io
