#include "io/merge/shard_folders.hpp"

#include <spdlog/spdlog.h>

#include <numeric>
#include <unordered_set>

#include "io/logs/log_index.hpp"
#include "io/logs/log_tail.hpp"
#include "io/logs/logged_observation.hpp"
#include "io/merge/shard_marks.hpp"
#include "io/products/cutout_store.hpp"
#include "pipeline/core/errors.hpp"

namespace beamsift::io {
namespace {

// The endings of the parts of one observation's band, by their index.
using Parts = std::map<Index, Json>;

// Higher for the ending that has more of the search.
std::pair<int, bool> ending_rank(const Json& ending) {
  return {-static_cast<int>(status_of(ending)), !ending.at("interrupted").get<bool>()};
}

// Of two that rank the same, the later stays.
void keep_better(Json& kept, Json later) {
  if (kept.is_null() || ending_rank(later) >= ending_rank(kept)) kept = std::move(later);
}

// The worst of its parts.
Json joint_ending(Index count, const Parts& parts) {
  // Lines can be read only with a plan, which a part that failed may lack.
  Json joint = std::ranges::max_element(parts, {}, [](const auto& part) {
                 return !part.second.at("plan").is_null();
               })->second;
  joint["shard"] = nullptr;
  if (count == 1) return joint;

  const auto values = [&](const char* key) {
    std::vector<double> all;
    all.reserve(parts.size());
    for (const auto& [index, part] : parts) all.push_back(part.at(key));
    return all;
  };
  const auto sum = [&](const char* key) {
    const std::vector<double> all = values(key);
    return std::reduce(all.begin(), all.end());
  };
  joint["candidates_dropped"] = std::llround(sum("candidates_dropped"));
  joint["elapsed_s"] = sum("elapsed_s");
  joint["valid_fraction"] = sum("valid_fraction") / static_cast<double>(count);
  for (const char* key : {"spectra_searched", "spectra_missing"})
    joint[key] = std::llround(std::ranges::max(values(key)));

  std::set<std::string> errors;
  std::set<std::string> statuses;
  std::set<Json> listed;
  Json& gaps = joint["not_searched"] = Json::array();
  for (const auto& [index, part] : parts) {
    statuses.insert(part.at("status").get<std::string>());
    if (!part.at("error").is_null()) errors.insert(part.at("error").get<std::string>());
    if (part.at("interrupted")) joint["interrupted"] = true;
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

}  // namespace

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

  // Endings are read first, because an observation's lines are on disk before its ending is.
  std::map<std::string, std::map<Index, Parts>> endings;  // by observation, and the count of its parts
  for (const std::filesystem::path& folder : present) {
    const auto add = [&](const Json& record) {
      const Shard shard = shard_of(record);
      keep_better(endings[record.at("observation")][shard.count][shard.index], record);
    };
    // What a killed search had found is kept too. A stream cannot be searched again.
    for (const Json& note : running_records(folder)) add(record_cut_short(note));
    read_log(folder, kObservations, [&](const std::string& line) { add(Json::parse(line)); });
  }
  std::erase_if(endings,
                [&](const auto& entry) { return output.ending_of(entry.first) == Status::complete; });

  std::map<std::string, OutputFolder::Entry> entries;
  for (const auto& [id, divisions] : endings) entries.try_emplace(id, output, id);
  CutoutStore cutouts(output, cutout_bytes);
  std::unordered_set<std::string> copied;
  for (const std::filesystem::path& folder : present) {
    LogTail(folder).finish([&](const Candidate& line, std::string_view text) {
      const auto entry = entries.find(line.observation);
      if (entry == entries.end() || !copied.insert(line.id).second) return;
      if (entry->second.add_candidates({{line, std::string(text)}}).empty()) return;
      const std::filesystem::path cutout = cutout_path(folder, line.id);
      std::error_code none;
      if (const auto bytes = static_cast<Index>(std::filesystem::file_size(cutout, none)); !none)
        cutouts.add(line.id, {line.snr, line.mjd}, bytes, std::bind_front(link_or_copy, cutout));
    });
  }
  for (auto& [id, entry] : entries) {
    Json record;
    for (const auto& [count, parts] : endings.at(id)) keep_better(record, joint_ending(count, parts));
    record["candidates"] = entry.lines();
    const std::vector<Json> logged = output.index()->records_of(id);
    if (logged.empty() || to_line(logged.back()) != to_line(record)) entry.end(record);
  }
  spdlog::info("merged {} observation(s), with {} line(s), from {} folder(s)", entries.size(), copied.size(),
               present.size());
  bool whole = tally.all_done && present.size() == folders.size();
  for (const auto& [id, error] : tally.expected) {
    if (output.ending_of(id) == Status::complete) continue;
    spdlog::error("{}", error);
    whole = false;
  }
  return whole;
}

}  // namespace beamsift::io
