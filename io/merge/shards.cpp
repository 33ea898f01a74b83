#include "io/merge/shards.hpp"

#include <spdlog/spdlog.h>

#include <fstream>
#include <unordered_set>

#include "io/file.hpp"
#include "io/logs/log_index.hpp"
#include "io/logs/log_reader.hpp"
#include "io/logs/logged_observation.hpp"
#include "io/products/cutouts.hpp"
#include "io/products/group_turns.hpp"
#include "pipeline/core/errors.hpp"

namespace beamsift::io {
namespace {

constexpr std::string_view kShards = ".shards";

// One search, as divided into some number of shards.
struct Division {
  double began_s = 0;                      // when its latest shard began, since 1970
  std::map<Index, ObservationNames> done;  // the finished shards, by their index
};

// Returns an id that is the same for all the shards of one search, however many they are. Unlike an
// observation's id, it outlasts the repair of a file. Marks are stored, so this text must stay as release 0.1
// wrote it.
std::string search_id(std::span<const std::vector<std::filesystem::path>> groups, bool joined,
                      const SearchSettings& settings) {
  std::string identity = to_line({settings_record(settings), settings.requested.contains("drift"),
                                  settings.requested.contains("pulse"), joined});
  for (const auto& group : groups) {
    for (const std::filesystem::path& file : group)
      identity += std::filesystem::absolute(file).lexically_normal().string() + '\0';
    identity += '\0';
  }
  return digest(identity);
}

// Returns the indices below `count` that `present` lacks.
template <class Value>
std::vector<Index> absent_shards(Index count, const std::map<Index, Value>& present) {
  std::vector<Index> absent;
  for (Index index = 0; index < count; ++index) {
    if (!present.contains(index)) absent.push_back(index);
  }
  return absent;
}

struct ShardTally {
  bool all_done = true;
  // The observations of the searches whose shards are all done, each with the error to give if it is not
  // complete.
  std::map<std::string, std::string> expected;
};

// Logs an error for each search whose latest division lacks a shard.
ShardTally tally_shards(std::span<const std::filesystem::path> folders) {
  std::map<std::string, std::map<Index, Division>> searches;  // by search and count
  for (const std::filesystem::path& folder : folders) {
    std::error_code absent;
    for (const auto& entry : std::filesystem::directory_iterator(folder / kShards, absent)) {
      const Json mark = Json::parse(std::ifstream(entry.path()), nullptr, false);
      if (!mark.contains("search")) continue;
      Division& division = searches[mark.at("search")][mark.at("count")];
      division.began_s = std::max(division.began_s, mark.at("began_s").get<double>());
      if (mark.contains("observations")) mark["observations"].get_to(division.done[mark.at("index")]);
    }
  }
  ShardTally tally;
  for (const auto& [search, divisions] : searches) {
    const auto& [count, newest] =
        *std::ranges::max_element(divisions, {}, [](const auto& entry) { return entry.second.began_s; });
    const std::string way_out =
        searches.size() == 1 && divisions.size() == 1
            ? ""
            : fmt::format(
                  ". These folders have searches of different files, settings or N; to give this one up, "
                  "delete {}/{}-*-of-{} in each",
                  kShards, search, count);
    if (std::ssize(newest.done) < count) {
      tally.all_done = false;
      spdlog::error("shard(s) {} of {} are missing or unfinished; run them, and merge again{}",
                    fmt::join(absent_shards(count, newest.done), " "), count, way_out);
      continue;
    }
    for (const auto& [index, own] : newest.done) {
      for (const auto& [id, name] : own)
        tally.expected[id] =
            fmt::format("{}: it has not all been searched; see observation {}{}", name, id, way_out);
    }
  }
  return tally;
}

// The records of the parts of one observation's band, by their index.
using Parts = std::map<Index, Json>;

// Is higher for the record of a run that searched more.
std::pair<int, bool> record_rank(const Json& record) {
  return {-static_cast<int>(status_of(record)), !record.at("interrupted").get<bool>()};
}

// Of two records that rank the same, the later stays.
void keep_better(Json& kept, Json later) {
  if (kept.is_null() || record_rank(later) >= record_rank(kept)) kept = std::move(later);
}

// Returns the record of the whole band, which was divided into `count` parts. It is complete only if they all
// are.
Json joint_record(Index count, const Parts& parts) {
  // Candidates can be read only with a plan, which a part that failed may lack.
  Json joint = std::ranges::max_element(parts, {}, [](const auto& part) {
                 return !part.second.at("plan").is_null();
               })->second;
  joint["shard"] = nullptr;
  if (count == 1) return joint;

  const auto sum = [&](const char* key) {
    double total = 0;
    for (const auto& [index, part] : parts) total += part.at(key).get<double>();
    return total;
  };
  joint["candidates_dropped"] = std::llround(sum("candidates_dropped"));
  joint["elapsed_s"] = sum("elapsed_s");
  joint["valid_fraction"] = sum("valid_fraction") / static_cast<double>(count);

  std::set<std::string> errors;
  std::set<std::string> statuses;
  std::set<Json> listed;
  Json& gaps = joint["not_searched"] = Json::array();
  for (const auto& [index, part] : parts) {
    statuses.insert(part.at("status").get<std::string>());
    if (!part.at("error").is_null()) errors.insert(part.at("error").get<std::string>());
    if (part.at("interrupted")) joint["interrupted"] = true;
    for (const char* key : {"spectra_searched", "spectra_missing"})
      joint[key] = std::max(joint.at(key).get<Index>(), part.at(key).get<Index>());
    for (const Json& gap : part.at("not_searched")) {
      if (listed.insert(gap).second) gaps.push_back(gap);
    }
  }
  if (std::ssize(parts) < count) {
    errors.insert(fmt::format("part(s) {} of {} of its band were not searched",
                              fmt::join(absent_shards(count, parts), " "), count));
    statuses.insert("partial");
    joint["interrupted"] = true;
  }
  if (!joint.at("interrupted") && sum("valid_fraction") == 0) {
    errors.insert("no sample could be searched in any part of its band");
    statuses = {"failed"};
  }
  joint["status"] = statuses.size() == 1 ? *statuses.begin() : "partial";
  joint["error"] = errors.empty() ? Json() : Json(fmt::format("{}", fmt::join(errors, "; ")));
  return joint;
}

void link_or_copy(const std::filesystem::path& from, const std::filesystem::path& to) {
  std::error_code other_disk;
  std::filesystem::create_hard_link(from, to, other_disk);
  if (other_disk) std::filesystem::copy_file(from, to, std::filesystem::copy_options::skip_existing);
}

void copy_cutout(const std::filesystem::path& from, const std::filesystem::path& to) {
  if (std::filesystem::exists(mask_path_of(from))) link_or_copy(mask_path_of(from), mask_path_of(to));
  link_or_copy(from, to);
}

}  // namespace

ShardMark::ShardMark(const std::filesystem::path& directory, Shard shard,
                     std::span<const std::vector<std::filesystem::path>> groups, bool joined,
                     const SearchSettings& settings) {
  const std::string search = search_id(groups, joined, settings);
  const std::chrono::duration<double> now = std::chrono::system_clock::now().time_since_epoch();
  mark_ = {{"search", search}, {"index", shard.index}, {"count", shard.count}, {"began_s", now.count()}};
  path_ = directory / kShards / fmt::format("{}-{}-of-{}", search, shard.index, shard.count);
  write_file(path_, to_line(mark_));
}

void ShardMark::finish(const ObservationNames& own) const {
  Json done = mark_;
  done["observations"] = own;
  write_file(path_, to_line(done));
}

bool merge_shards(std::span<const std::filesystem::path> folders, OutputFolder& output, Index cutout_bytes) {
  std::vector<std::filesystem::path> present;
  for (const std::filesystem::path& folder : folders) {
    try {
      require_output_folder(folder);
      present.push_back(folder);
    } catch (const UsageError& error) {
      spdlog::error("{}", error.what());
    }
  }
  const ShardTally tally = tally_shards(present);

  // Records are read first, because an observation's candidates are on disk before its record is. They are
  // kept by observation, and then by the count of its parts.
  std::map<std::string, std::map<Index, Parts>> records;
  for (const std::filesystem::path& folder : present) {
    const auto add = [&](const Json& record) {
      const Shard shard = shard_of(record);
      keep_better(records[record.at("observation")][shard.count][shard.index], record);
    };
    // What a killed search had found is kept too, since a stream cannot be searched again.
    for (const Json& note : running_records(folder)) add(record_cut_short(note));
    read_log(folder, kObservations, [&](const std::string& text) { add(Json::parse(text)); });
  }
  std::erase_if(records,
                [&](const auto& entry) { return output.final_status_of(entry.first) == Status::complete; });

  std::map<std::string, OutputFolder::Entry> entries;
  for (const auto& [id, divisions] : records) entries.try_emplace(id, output, id);
  CutoutStore cutouts(output, cutout_bytes);
  GroupTurns turns;
  std::unordered_set<std::string> copied;
  for (const std::filesystem::path& folder : present) {
    LogTail(folder).finish([&](const Candidate& candidate, std::string_view text) {
      const auto entry = entries.find(candidate.observation);
      if (entry == entries.end() || !copied.insert(candidate.id).second) return;
      if (entry->second.add_candidates({{candidate, std::string(text)}}).empty()) return;
      const std::filesystem::path cutout = cutout_path(folder, candidate.id);
      std::error_code none;
      if (const auto bytes = static_cast<Index>(std::filesystem::file_size(cutout, none)); !none)
        cutouts.add(candidate.id, {turns.priority(candidate), candidate.mjd}, bytes,
                    std::bind_front(copy_cutout, cutout));
    });
  }
  for (auto& [id, entry] : entries) {
    Json record;
    for (const auto& [count, parts] : records.at(id)) keep_better(record, joint_record(count, parts));
    record["candidates"] = entry.candidate_count();
    const std::vector<Json> logged = output.index()->records_of(id);
    if (logged.empty() || to_line(logged.back()) != to_line(record)) entry.end(record);
  }
  spdlog::info("merged {} observation(s), with {} candidate(s), from {} folder(s)", entries.size(),
               copied.size(), present.size());
  bool whole = tally.all_done && present.size() == folders.size();
  for (const auto& [id, error] : tally.expected) {
    if (output.final_status_of(id) == Status::complete) continue;
    spdlog::error("{}", error);
    whole = false;
  }
  return whole;
}

}  // namespace beamsift::io
