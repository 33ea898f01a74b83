#include <fmt/core.h>

#include <utility>

#include "app/commands.hpp"
#include "app/daemon.hpp"
#include "app/terminal.hpp"
#include "pipeline/data/errors.hpp"

namespace beamsift::app {
namespace {

struct Columns {
  std::string heading;
  std::string values;
};

Columns drift_columns(const io::Json& line) {
  return {fmt::format("{:>16} {:>11} {:>9} {:>9} {:>9}", "frequency_mhz", "drift_hz_s", "snr", "width_hz",
                      "time_s"),
          fmt::format("{:16.7f} {:+11.4f} {:9.1f} {:9.1f} {:9.1f}", line.value("frequency_mhz", 0.0),
                      line.value("drift_hz_s", 0.0), line.value("snr", 0.0), line.value("width_hz", 0.0),
                      line.value("time_s", 0.0))};
}

Columns pulse_columns(const io::Json& line) {
  return {fmt::format("{:>12} {:>9} {:>8} {:>9} {:>9} {:>9}", "time_s", "dm", "snr", "width_ms", "low_mhz",
                      "high_mhz"),
          fmt::format("{:12.4f} {:9.2f} {:8.1f} {:9.3f} {:9.1f} {:9.1f}", line.value("time_s", 0.0),
                      line.value("dm", 0.0), line.value("snr", 0.0), 1e3 * line.value("width_s", 0.0),
                      line.value("band_low_mhz", 0.0), line.value("band_high_mhz", 0.0))};
}

}  // namespace

int search(const config::Config& config, const Paths& files, Grouping grouping) {
  std::string current = files.front().string();
  std::string last_heading;
  const auto show = [&](const io::Json& line) {
    const auto [heading, values] =
        line.value("kind", "") == "pulse" ? pulse_columns(line) : drift_columns(line);
    if (std::exchange(last_heading, heading) != heading)
      print(fmt::format("{} beam  verdict    input\n", heading));
    const io::Json& beam = line.at("beam");
    const bool own_file = grouping == Grouping::beams && !beam.is_null();
    print(fmt::format("{} {:>4}  {:<9}  {}\n", values, beam.is_null() ? "mean" : beam.dump(),
                      line.value("verdict", ""),
                      printable(own_file ? files.at(beam.get<std::size_t>()).string() : current)));
  };
  const bool piped = std::ranges::count(files, "-") > 0;
  if (piped && files.size() > 1)
    throw UsageError("standard input, '-', cannot be searched together with files");
  if (piped) grouping = Grouping::separate;
  io::OutputFolder output(config.output);
  Machine machine(config);
  Job job{.settings = config.search, .retry = true, .show = show};
  std::atomic<int> status = kDone;
  const auto note = [&](io::Status ending) {
    if (ending != io::Status::complete) status = kFailed;
  };
  if (piped) {
    config::Config only_stdin{.output = config.output,
                              .search = config.search,
                              .buffer = config.buffer,
                              .inputs = {PipeSettings{}}};
    job.ended = note;
    io::asio::io_context events;
    Daemon(events, only_stdin, output, machine, job).run();
    return status;
  }

  Searcher searcher(output, machine, config.buffer);
  for (const Paths& group : observations_in(files, grouping)) {
    current = group.front().string();
    const ProgressBar bar(group.front().filename().string());
    bar.show(0);
    job.progress = [&](const BlockReport& block) { bar.show(block.share_done); };
    note(searcher.search(job, {group, config.search.samples, grouping}));
  }
  return status;
}

}  // namespace beamsift::app
