#include "io/merge/shard_marks.hpp"

#include <spdlog/spdlog.h>

#include <fstream>

#include "io/file.hpp"

namespace beamsift::io {
namespace {

constexpr std::string_view kShards = ".shards";

// One search, in some number of shards.
struct Division {
  double began_s = 0;                      // of its latest shard
  std::map<Index, ObservationNames> done;  // by index
};

// The same for all the shards of one search, however many. Unlike an observation's id, it outlasts a repair.
// Marks are stored, so this text must stay as release 0.1 wrote it.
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

}  // namespace beamsift::io
