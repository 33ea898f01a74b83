#include <spdlog/spdlog.h>

#include <utility>

#include "app/commands.hpp"
#include "app/daemon.hpp"
#include "app/terminal.hpp"
#include "io/merge/shard_folders.hpp"
#include "io/products/tables.hpp"
#include "pipeline/data/errors.hpp"

namespace beamsift::app {

int search(const config::Config& config, const Paths& files, Grouping grouping, Shard shard) {
  std::string current = files.front().string();
  std::string last_kind;
  io::LineParser parser;
  const auto show = [&](const io::Json& record) {
    const LoggedLine* line = parser.parse(io::to_line(record));
    if (line == nullptr) return;
    if (std::exchange(last_kind, line->kind) != line->kind) print(io::table_heading(*line) + "input\n");
    const bool own_file = grouping == Grouping::beams && line->beam;
    print(io::table_row(*line) + printable(own_file ? files.at(*line->beam).string() : current) + '\n');
  };
  const bool piped = std::ranges::count(files, "-") > 0;
  if (piped && files.size() > 1)
    throw UsageError("standard input, '-', cannot be searched together with files");
  if (piped && !shard.whole()) throw UsageError("standard input cannot be divided into shards");
  if (piped) grouping = Grouping::separate;
  io::Trigger::end_with_process();
  io::OutputFolder output(config.output);
  Machine machine(config);
  Job job{.settings = config.search, .retry = true, .show = show};
  std::atomic<int> status = kDone;
  const auto note = [&](io::Status ending) {
    if (ending != io::Status::complete) status = kFailed;
  };
  if (piped) {
    config::Config only_stdin{.output = config.output,
                              .products = config.products,
                              .search = config.search,
                              .buffer = config.buffer,
                              .inputs = {PipeSettings{}}};
    job.ended = note;
    io::asio::io_context events;
    Daemon daemon(events, only_stdin, output, machine, job);
    daemon.run();
    return daemon.products().failed() ? kFailed : status.load();
  }

  Searcher searcher(output, machine, config);
  if (!shard.whole()) io::mark_shard(config.output, shard, false);
  const std::vector<Paths> groups = observations_in(files, grouping);
  for (Index number = 0; const Paths& group : groups) {
    const std::optional<Shard> share = shard.of_observation(number++, std::ssize(groups));
    if (!share) continue;
    const Inputs inputs(group, config.search.samples, grouping);
    const std::vector<std::optional<Header>> headers = inputs.headers();
    // A shard that cannot read it must fail, and not leave its part to another.
    const bool unreadable = std::ranges::none_of(headers, &std::optional<Header>::has_value);
    const bool divisible = std::ranges::any_of(headers, [&](const auto& header) {
      return header && config.search.wants_drift(*header) && header->channels >= share->count;
    });
    if (!divisible && !unreadable && share->index > 0) {
      spdlog::info("{}: its band cannot be divided, so another shard searches all of it", inputs.name());
      continue;
    }
    job.settings.drift.shard = divisible || unreadable ? *share : Shard{};
    current = group.front().string();
    const ProgressBar bar(group.front().filename().string());
    bar.show(0);
    job.progress = [&](const BlockReport& block) { bar.show(block.share_done); };
    note(searcher.search(job, inputs));
  }
  if (!shard.whole()) io::mark_shard(config.output, shard, true);
  return searcher.products().failed() ? kFailed : status.load();
}

}  // namespace beamsift::app
