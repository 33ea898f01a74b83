#include <spdlog/spdlog.h>

#include <utility>

#include "app/commands/commands.hpp"
#include "app/commands/terminal.hpp"
#include "app/service/daemon.hpp"
#include "io/merge/shards.hpp"
#include "io/products/tables.hpp"
#include "io/voltage/open_voltages.hpp"
#include "library/content.hpp"
#include "pipeline/core/errors.hpp"

namespace beamsift::app {

int search(const config::Config& config, const Paths& files, Grouping grouping, std::optional<Shard> given) {
  const Shard shard = given.value_or(Shard{});
  Paths current{files.front()};  // the files that are being searched, to name in the table
  const SearchKind* last_kind = nullptr;
  const auto show = [&](const Candidate& candidate, bool /*news*/) {
    if (std::exchange(last_kind, candidate.kind) != candidate.kind)
      print(io::table_heading(candidate) + "input\n");
    const bool own_file = grouping == Grouping::beams && candidate.beam != kBeamMean;
    print(io::table_row(candidate) + printable(current.at(own_file ? candidate.beam : 0).string()) + '\n');
  };

  const bool piped = std::ranges::count(files, "-") > 0;
  if (piped && files.size() > 1)
    throw UsageError("standard input, '-', cannot be searched together with files");
  if (piped && given) throw UsageError("standard input cannot be divided into shards");
  if (piped && !config.search.part.whole())
    throw UsageError("--from and --until take a part of a file, and standard input is a stream");
  if (grouping == Grouping::beams && io::holds_voltages(files))
    throw UsageError("--beams is for filterbanks; the beams of GUPPI RAW come from its recipe");
  if (piped && config.products.exports.contains("tim"))
    throw UsageError("the export tim reads its input twice, and standard input is a stream");
  if (!piped && config.search.injection)
    spdlog::info("injecting {}", injection_text(*config.search.injection, config.search));
  if (piped) grouping = Grouping::separate;
  io::Trigger::end_with_process();
  io::OutputFolder output(config.output);
  const bool join_unasked = grouping == Grouping::separate && config.join;
  const std::vector<Paths> groups = piped          ? std::vector<Paths>{}
                                    : join_unasked ? continuing_runs(files, config.search.samples)
                                                   : observations_in(files, grouping);
  if (groups.size() > 1 && config.search.samples.header.start_mjd)
    spdlog::warn("the start time that is given applies to each of these {} observations", groups.size());
  // The mark is written before the machine is made, so that merge knows of a shard that cannot open its GPU.
  std::optional<io::ShardMark> mark;
  if (given) mark.emplace(config.output, shard, groups, grouping == Grouping::consecutive, config.search);
  std::jthread reading = read_content_ahead(groups.empty() || given ? Paths{} : groups.front(),
                                            thread_count(config.threads), output);
  Machine machine(config);
  reading = {};
  Job job{.settings = config.search, .retry = true, .join = config.join, .show = show};
  std::atomic<int> status = kDone;
  const auto note = [&](io::Status outcome) {
    if (outcome != io::Status::complete) status = kFailed;
  };
  // Standard input is a stream, so a daemon with that one input searches it.
  if (piped) {
    config::Config only_stdin{.output = config.output,
                              .products = config.products,
                              .search = config.search,
                              .buffer = config.buffer,
                              .inputs = {PipeSettings{}},
                              .injection = config.search.injection};
    job.ended = note;
    io::asio::io_context events;
    Daemon daemon(events, only_stdin, output, machine, job);
    daemon.run();
    return daemon.products().failed() ? kFailed : status.load();
  }

  Searcher searcher(output, machine, config.products);
  io::ObservationNames searched_names;
  for (Index number = 0; const Paths& group : groups) {
    const std::optional<Shard> share = shard.of_observation(number++, std::ssize(groups));
    if (!share) continue;
    const Inputs inputs(group, config.search.samples, grouping);
    const std::vector<std::optional<Header>> headers = inputs.headers();
    // A shard that cannot read the observation must fail, and not leave its part to another shard.
    const bool unreadable = std::ranges::none_of(headers, &std::optional<Header>::has_value);
    const bool divisible = std::ranges::any_of(headers, [&](const auto& header) {
      return header && choose_search_kind(*header, config.search).divides_band() &&
             header->channels >= share->count;
    });
    if (!divisible && !unreadable && share->index > 0) {
      spdlog::info("{}: its band cannot be divided, so another shard searches all of it", inputs.name());
      continue;
    }
    job.settings.shard = divisible || unreadable ? *share : Shard{};
    const auto search_one = [&](const Inputs& one) {
      current = one.paths();
      const ProgressBar bar(current.front().filename().string());
      bar.show(0);
      job.progress = [&](const BlockReport& block) { bar.show(block.share_done); };
      const Searcher::Searched searched = searcher.search(job, one);
      if (mark) searched_names.emplace(searched.id, one.name());
      note(searched.status);
    };
    if (join_unasked && group.size() > 1 && searcher.recogniser.were_searched_apart(inputs, job.settings)) {
      spdlog::info("{}: the log has these files one by one; --join searches across their ends too",
                   inputs.name());
      for (const std::filesystem::path& file : group) search_one({Paths{file}, config.search.samples});
    } else {
      if (join_unasked && group.size() > 1)
        spdlog::info(
            "{}: these files continue each other, and are one observation; --no-join keeps them apart",
            inputs.name());
      search_one(inputs);
    }
  }
  if (mark) mark->finish(searched_names);
  return searcher.products_failed() ? kFailed : status.load();
}

}  // namespace beamsift::app
