#include "io/merge/shard_folders.hpp"

#include <spdlog/spdlog.h>

#include <fstream>
#include <numeric>
#include <unordered_set>

#include "io/logs/log_files.hpp"
#include "io/logs/log_tail.hpp"
#include "io/products/cutout_store.hpp"
#include "pipeline/data/errors.hpp"

namespace beamsift::io {
namespace {

constexpr std::string_view kShards = ".shards";

// One observation's endings, by the count and the index of their shards.
using Parts = std::map<Index, std::map<Index, Json>>;

std::vector<Index> absent_from(Index count, const auto& present) {
  std::vector<Index> absent;
  for (Index index = 0; index < count; ++index) {
    if (!present.contains(index)) absent.push_back(index);
  }
  return absent;
}

bool all_done(std::span<const std::filesystem::path> folders) {
  std::map<Index, std::set<Index>> done;  // by count
  for (const std::filesystem::path& folder : folders) {
    std::error_code absent;
    for (const auto& entry : std::filesystem::directory_iterator(folder / kShards, absent)) {
      const Json mark = Json::parse(std::ifstream(entry.path()), nullptr, false);
      if (!mark.is_object()) continue;
      std::set<Index>& indices = done[mark.at("count")];
      if (mark.at("done")) indices.insert(mark.at("index").get<Index>());
    }
  }
  bool all = true;
  for (const auto& [count, indices] : done) {
    if (std::ssize(indices) == count) continue;
    spdlog::error("shard(s) {} of {} are missing or unfinished; run them, and merge again",
                  fmt::join(absent_from(count, indices), " "), count);
    all = false;
  }
  return all;
}

// The worst of its parts.
Json joint_ending(const Parts& divisions) {
  // A division that has all its parts comes before one that was given up.
  const auto& [count, parts] = *std::ranges::max_element(
      divisions, {}, [](const auto& entry) { return std::ssize(entry.second) - entry.first; });
  Json joint = parts.begin()->second;
  joint["shard"] = nullptr;
  if (count == 1) return joint;

  const auto values = [&parts = parts](const char* key) {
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
                              fmt::join(absent_from(count, parts), " "), count));
    statuses.insert("partial");
    joint["interrupted"] = true;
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

void mark_shard(const std::filesystem::path& directory, Shard shard, bool done) {
  write_file(directory / kShards / fmt::format("{}-of-{}", shard.index, shard.count),
             to_line({{"index", shard.index}, {"count", shard.count}, {"done", done}}));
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
  const bool whole = all_done(present) && present.size() == folders.size();

  // Endings are read first, because an observation's lines are on disk before its ending is.
  std::map<std::string, Parts> endings;
  for (const std::filesystem::path& folder : present) {
    read_log(folder, kObservations, [&](const std::string& line) {
      Json record = Json::parse(line);
      const Shard shard = shard_of(record);
      endings[record.at("observation")][shard.count][shard.index] = record;
    });
  }
  std::erase_if(endings,
                [&](const auto& entry) { return output.ending_of(entry.first) == Status::complete; });

  std::map<std::string, OutputFolder::Entry> entries;
  for (const auto& [id, parts] : endings) entries.try_emplace(id, output, id);
  CutoutStore cutouts(output.directory(), cutout_bytes);
  std::unordered_set<std::string> copied;
  for (const std::filesystem::path& folder : present) {
    LogTail(folder).finish([&](const LoggedLine& line, std::string_view text) {
      const auto entry = entries.find(line.observation);
      if (entry == entries.end() || !copied.insert(line.id).second) return;
      if (entry->second.add_candidates({Json::parse(text)}).empty()) return;
      const std::filesystem::path cutout = cutout_path(folder, line.id);
      std::error_code none;
      if (const auto bytes = static_cast<Index>(std::filesystem::file_size(cutout, none)); !none)
        cutouts.add(line.id, line.snr, bytes, std::bind_front(link_or_copy, cutout));
    });
  }
  for (auto& [id, entry] : entries) {
    Json record = joint_ending(endings.at(id));
    record["candidates"] = entry.lines();
    entry.end(record);
  }
  spdlog::info("merged {} observation(s), with {} line(s), from {} folder(s)", entries.size(), copied.size(),
               present.size());
  return whole;
}

}  // namespace beamsift::io
