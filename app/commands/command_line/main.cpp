#include <spdlog/spdlog.h>

#include "app/commands/command_line/options.hpp"
#include "app/commands/terminal.hpp"
#include "io/formats/library_process.hpp"
#include "library/inputs.hpp"
#include "library/kinds.hpp"

namespace beamsift::app {
namespace {

int run(int count, char** arguments) {
  CLI::App program("Searches radio filterbank data for drifting narrowband signals and dispersed pulses.",
                   "beamsift");
  program.set_version_flag("--version", "beamsift " BEAMSIFT_VERSION);
  program.require_subcommand(1);
  Flags flags;
  std::vector<std::string> names;
  const auto files = [&] { return Paths(names.begin(), names.end()); };

  Grouping grouping = Grouping::separate;
  const auto add_files = [&](CLI::App& command, const char* help) {
    command.add_option("FILE", names, help)->required();
    CLI::Option* beams = command.add_flag_callback(
        "--beams", [&] { grouping = Grouping::beams; },
        "The files are the simultaneous beams of one observation");
    CLI::Option* join = command.add_flag_callback(
        "--join", [&] { grouping = Grouping::consecutive; },
        "The files are parts of one observation, in time or in frequency");
    join->excludes(beams);
    flags
        .add_switch(command, "--no-join", "Keep files apart even if they continue each other",
                    [](config::Config& config) { config.join = false; })
        ->excludes(join);
    add_reading_settings(command, flags);
  };
  CLI::App& search_command =
      *program.add_subcommand("search", "Search files, and log and print what is found");
  add_files(search_command, "SIGPROC, HDF5, PSRFITS or DADA, or - for standard input");
  add_search_settings(search_command, flags);
  flags.add_machine(search_command);
  flags.add_config(search_command);

  std::optional<Shard> shard;
  add_shard_option(search_command, shard);

  CLI::App& merge_command =
      *program.add_subcommand("merge", "Join the logs of nodes as they come, or those of shards");
  merge_command.add_option("DIR", names, "The shards' output folders; with none, it follows the broker");
  flags.add_output(merge_command);
  flags.add_config(merge_command);

  bool only_check = false;
  CLI::App& serve_command =
      *program.add_subcommand("serve", "Search what arrives in watched folders and streams");
  flags.add_config(serve_command)->required();
  serve_command.add_flag("--check", only_check, "Validate, print the plan and its memory, and exit");

  CadenceOptions cadence_options;
  CLI::App& cadence_command =
      *program.add_subcommand("cadence", "List the tones that are in the ON scans and not in the OFF scans");
  add_cadence_options(cadence_command, cadence_options);
  flags.add_machine(cadence_command);

  CandidatesOptions candidates_options;
  CLI::App& candidates_command =
      *program.add_subcommand("candidates", "List, follow or export the logged lines");
  add_candidates_options(candidates_command, candidates_options);

  PlotOptions plot_options;
  CLI::App& plot_command = *program.add_subcommand("plot", "Draw candidates and overviews, in DIR/plots");
  add_plot_options(plot_command, plot_options, cadence_options);
  flags.add_machine(plot_command);

  std::filesystem::path viewed;
  Address page_address{"127.0.0.1", 7180};
  CLI::App& view_command = *program.add_subcommand("view", "Serve the page for an output folder");
  add_view_options(view_command, viewed, page_address);
  std::vector<std::string> page_hosts;
  add_http_host_option(view_command, page_hosts);

  SendOptions send_options;
  CLI::App& send_command = *program.add_subcommand("send", "Replay files to a daemon");
  add_files(send_command, "SIGPROC, HDF5, PSRFITS or DADA; each is one observation");
  add_send_options(send_command, send_options);
  flags.add_config(send_command)->description("The receiver's settings, for its SPEAD layout");

  bool as_json = false;
  CLI::App& info_command = *program.add_subcommand("info", "Print the headers of files");
  info_command.add_option("FILE", names, "SIGPROC, HDF5, PSRFITS or DADA")->required();
  info_command.add_flag("--json", as_json, "One line of JSON per file");
  add_reading_settings(info_command, flags);
  flags.add_config(info_command);

  SimulateOptions simulate_options;
  CLI::App& simulate_command =
      *program.add_subcommand("simulate", "Write noise with known signals, and FILE.truth.json");
  simulate_command.add_option("FILE", names, "A SIGPROC file for each beam")->required();
  add_simulate_options(simulate_command, simulate_options);

  BenchOptions bench_options;
  CLI::App& bench_command = *program.add_subcommand("bench", "Time the pipeline on standard workloads");
  add_bench_options(bench_command, bench_options);
  flags.add_machine(bench_command);
  flags.add_config(bench_command);

  try {
    program.parse(count, arguments);
  } catch (const CLI::ParseError& error) {
    return program.exit(error) == 0 ? kDone : kMisused;
  }
  const config::Config config = flags.load();
  if (search_command) return search(config, files(), grouping, shard);
  if (merge_command) return merge(config, files());
  if (serve_command) return only_check ? check(config) : serve(config, [&] { return flags.load(); });
  if (cadence_command) return cadence(config, cadence_options);
  if (candidates_command) return candidates(candidates_options);
  if (plot_command)
    return plot_options.cadences ? plot_cadences(config, plot_options, cadence_options)
                                 : plot(config, plot_options);
  if (view_command) return view(viewed, page_address, page_hosts);
  if (send_command) return send(config, files(), grouping, send_options);
  if (info_command) return info(config, files(), as_json);
  if (bench_command) return bench(config, bench_options);
  simulate_options.files = files();
  return simulate(simulate_options);
}

}  // namespace
}  // namespace beamsift::app

int main(int count, char** arguments) {
  using namespace beamsift;
  io::serve_library_calls_if_asked(count, arguments);
  try {
    app::start_logging();
    beamsift::add_built_in_kinds();
    allow_many_files();
    const int status = app::run(count, arguments);
    return app::printing_failed() ? app::kFailed : status;
  } catch (const UsageError& error) {
    spdlog::error("{}", error.what());
    return app::kMisused;
  } catch (const std::exception& error) {
    spdlog::error("{}", error.what());
    return app::kFailed;
  }
}
