// The program's entry point: it declares each command with its flags, parses the command line, and calls the
// chosen command. docs/commands.md is the reference. The bounds on the flags' numbers are judgements, which
// are there to catch a slip.

#include <spdlog/spdlog.h>

#include "app/commands/command_line/results.hpp"
#include "app/commands/command_line/voltage_flags.hpp"
#include "app/commands/commands.hpp"
#include "app/commands/terminal.hpp"
#include "io/formats/library_process.hpp"
#include "library/kinds.hpp"
#include "pipeline/drift/fields.hpp"
#include "pipeline/pulse/fields.hpp"

namespace beamsift::app {
namespace {

using config::Config;

void add_cadence_rules(CLI::App& command, CadenceOptions& options) {
  const auto read_pattern = [&options](const std::string& text) {
    const auto is_letter = [](char letter) { return letter >= 'A' && letter <= 'Z'; };
    const Index on = std::ranges::count(text, 'A');
    if (!std::ranges::all_of(text, is_letter) || on == 0 || on == std::ssize(text))
      throw UsageError(
          fmt::format("--pattern '{}' is not capital letters, with A for ON and another for OFF", text));
    options.roles.pattern = text;
  };
  add_text(command, "--pattern", "ABACAD", read_pattern,
           "The scans in order of time; A is ON (default: from the source names)");
  add_repeatable(command, "--on", "SOURCE|FILE|ID", options.roles.on, "These scans are ON; repeatable");
  add_repeatable(command, "--off", "SOURCE|FILE|ID", options.roles.off, "These scans are OFF; repeatable");
  add_repeatable(command, "--skip", "SOURCE|FILE|ID", options.roles.skipped,
                 "Leave these scans out; repeatable");
  command
      .add_option("--min-on", options.rules.min_on,
                  "ON scans that must see a signal (default: all that could measure it)")
      ->check(within({1, 1e6}));
  command.add_flag("--unknown", options.rules.keep_unknown,
                   "Also list the signals that some scans could not measure");
  command.add_flag("--all", options.rules.keep_rejected,
                   "Also list the unknown and the rejected signals, with their reasons");
}

Shard read_shard(const std::string& text) {
  constexpr double kMostShards = 100000;
  const std::vector<double> both = numbers(text, '/');
  if (both.size() != 2 || !(both[0] >= 0 && both[0] < both[1] && both[1] <= kMostShards) ||
      std::floor(both[0]) != both[0] || std::floor(both[1]) != both[1])
    throw UsageError(
        fmt::format("--shard '{}' is not I/N, with I from 0 to N - 1 and N up to {}", text, kMostShards));
  return {std::llround(both[0]), std::llround(both[1])};
}

// The commands, and the values that parsing gives their flags. Each add_NAME() declares one command.
class CommandLine {
 public:
  // Returns the exit status, and throws what the command throws.
  int run(int count, char** arguments) {
    program_.set_version_flag("--version", "beamsift " BEAMSIFT_VERSION);
    program_.require_subcommand(1);
    add_search();
    add_merge();
    add_serve();
    add_cadence();
    add_candidates();
    add_plot();
    add_view();
    results_.add_to(std::bind_front(&CommandLine::add_command, this), flags_, config_);
    add_send();
    add_info();
    add_simulate();
    add_bench();
    try {
      program_.parse(count, arguments);
    } catch (const CLI::ParseError& error) {
      return program_.exit(error) == 0 ? kDone : kMisused;
    }
    config_ = flags_.load();
    return actions_.at(program_.get_subcommands().front()->get_name())();
  }

 private:
  // `action` is called after parsing if the user chose this command.
  CLI::App& add_command(const char* name, const char* help, std::function<int()> action) {
    actions_[name] = std::move(action);
    return *program_.add_subcommand(name, help);
  }

  Paths files() const { return {names_.begin(), names_.end()}; }

  // Adds the input files, and the flags that say how they are grouped and read.
  void add_files(CLI::App& command, const char* help) {
    const auto add_grouping = [&](const char* name, Grouping grouping, const char* meaning) {
      return command.add_flag_callback(
          name, [this, grouping] { grouping_ = grouping; }, meaning);
    };
    command.add_option("FILE", names_, help)->required();
    CLI::Option* beams =
        add_grouping("--beams", Grouping::beams, "The files are the simultaneous beams of one observation");
    CLI::Option* join = add_grouping("--join", Grouping::consecutive,
                                     "The files are parts of one observation, in time or in frequency");
    flags_.add_no_join(command)->excludes(join->excludes(beams));
    flags_.add_reading(command);
  }

  void add_search() {
    CLI::App& command = add_command("search", "Search files, and log and print what is found", [this] {
      return search(flags_.with_injection(config_), files(), grouping_, shard_);
    });
    add_files(command, "SIGPROC, HDF5, PSRFITS, DADA or GUPPI RAW, or - for standard input");
    flags_.add_search(command);
    flags_.add_machine(command);
    flags_.add_config(command);
    const auto read = [this](const std::string& text) { shard_ = read_shard(text); };
    add_text(command, "--shard", "I/N", read,
             "Search only this share of the files, or of a drift file's band");
  }

  void add_merge() {
    CLI::App& command = add_command("merge", "Join the logs of nodes as they come, or those of shards",
                                    [this] { return merge(config_, files()); });
    command.add_option("DIR", names_, "The shards' output folders; with none, it follows the broker");
    flags_.add_output(command);
    flags_.add_config(command);
  }

  void add_serve() {
    CLI::App& command = add_command("serve", "Search what arrives in watched folders and streams", [this] {
      return only_check_ ? check(config_) : serve(config_, [this] { return flags_.load(); });
    });
    flags_.add_config(command)->required();
    flags_.add_allow_labels(command);
    command.add_flag("--check", only_check_, "Validate, print the plan and its memory, and exit");
  }

  void add_cadence() {
    CLI::App& command =
        add_command("cadence", "List the tones that are in the ON scans and not in the OFF scans",
                    [this] { return cadence(config_, cadence_); });
    add_folder(command, cadence_.directory);
    add_cadence_rules(command, cadence_);
    command.add_flag("--json", cadence_.as_json, "One line of JSON per event");
    flags_.add_machine(command);
  }

  void add_candidates() {
    CLI::App& command = add_command("candidates", "List, follow or export the logged candidates",
                                    [this] { return candidates(config_, list_); });
    add_folder(command, list_.directory);
    command
        .add_option("--format", list_.format,
                    "dat is turboSETI's, cand Heimdall's, fetch your_candmaker's, hits and stamps "
                    "seticore's, and tim a time series")
        ->capture_default_str()
        ->check(CLI::IsMember({"table", "jsonl", "csv", "dat", "cand", "fetch", "hits", "stamps", "tim"}));
    command.add_flag("--follow", list_.follow, "Go on with new candidates, also after the log is rotated");
    CLI::Option* into =
        command.add_option("--into", list_.into, "Write another program's files there, for each observation");
    command.add_flag("--replace", list_.replace, "Let filtered files take the place of full ones there")
        ->needs(into->type_name("FOLDER"));
    command.add_option("--at-dm", list_.dm, "With --format tim: the DM (default: those of the pulses)")
        ->check(within(kDmBounds));
    add_ranking(command, list_);
    flags_.add_catalogue(command);
    add_filters(command, list_.filter);
  }

  void add_plot() {
    CLI::App& command = add_command("plot", "Draw candidates and overviews, in DIR/plots", [this] {
      return plot_.cadences ? plot_cadences(config_, plot_, cadence_) : plot(config_, plot_);
    });
    add_folder(command, plot_.directory);
    command.add_option("ID", plot_.ids,
                       "Candidates, or observations for their overviews (default: the strongest candidates, "
                       "and the latest observations)");
    command.add_option("--top", plot_.top, "How many of each to draw when no ID is given")
        ->capture_default_str()
        ->check(within({1, 1e6}));
    command.add_option("--into", plot_.into, "Write the pictures there instead")->type_name("FOLDER");
    CLI::Option* stack =
        command.add_flag("--cadence", plot_.cadences, "Stack the scans of each event of the cadences");
    add_plot_view(command, plot_.view, stack);
    const auto is_own = [](const CLI::Option* option) { return option->get_name() != "--help"; };
    for (CLI::Option* option : add_filters(command, plot_.filter).get_options(is_own))
      option->excludes(stack);
    CLI::App& rules = *command.add_option_group("With --cadence");
    add_cadence_rules(rules, cadence_);
    for (CLI::Option* option : rules.get_options(is_own)) option->needs(stack);
    flags_.add_machine(command);
  }

  void add_view() {
    CLI::App& command = add_command("view", "Serve the page for an output folder",
                                    [this] { return view(config_, view_, cadence_); });
    add_folder(command, view_.directory);
    const auto read = [this](const std::string& text) {
      const std::optional<Address> address = Address::parse(text);
      if (!address) throw UsageError(fmt::format("--http '{}' is not HOST:PORT", text));
      view_.address = *address;
    };
    add_text(command, "--http", "HOST:PORT", read, "Where to listen (default 127.0.0.1:7180)");
    add_repeatable(command, "--http-host", "NAME", view_.hosts,
                   "A further name by which the page may be asked for, such as a proxy's; repeatable");
    flags_.add_allow_labels(command);
    flags_.add_catalogue(command);
    add_cadence_rules(*command.add_option_group("For the pictures of cadences"), cadence_);
  }

  void add_send() {
    CLI::App& command = add_command("send", "Replay files to a daemon",
                                    [this] { return send(config_, files(), grouping_, send_); });
    add_files(command, "SIGPROC, HDF5, PSRFITS or DADA; each is one observation");
    const auto read = [this](const std::string& text) {
      send_.spead = text.starts_with("spead://");
      const bool known = send_.spead || text.starts_with("tcp://");
      const auto address = known ? Address::parse(text.substr(text.find("//") + 2)) : std::nullopt;
      if (!address)
        throw UsageError(fmt::format("--to '{}' is not tcp://HOST:PORT or spead://HOST:PORT", text));
      send_.address = *address;
    };
    add_text(command, "--to", "tcp://HOST:PORT|spead://HOST:PORT", read, "The receiver")->required();
    command
        .add_option("--speed", send_.speed,
                    "Times real time (default: 1 for SPEAD; for TCP, all that the receiver takes)")
        ->check(within({1e-3, 1e9}));
    command
        .add_option("--repeat", send_.repeats, "Send the samples this many times, as one longer observation")
        ->check(within({1, 1e6}));
    flags_.add_config(command)->description("The receiver's settings, for its SPEAD layout");
  }

  void add_info() {
    CLI::App& command = add_command("info", "Print the headers of files",
                                    [this] { return info(config_, files(), as_json_); });
    command.add_option("FILE", names_, "SIGPROC, HDF5, PSRFITS, DADA or GUPPI RAW")->required();
    command.add_flag("--json", as_json_, "One line of JSON per file");
    flags_.add_reading(command);
    flags_.add_config(command);
  }

  void add_simulate() {
    CLI::App& command = add_command("simulate", "Write noise with known signals, and FILE.truth.json",
                                    [this] { return simulate(files(), simulate_); });
    command.add_option("FILE", names_, "A SIGPROC file for each beam, or one NAME.raw for voltages")
        ->required();
    const auto add = [&](const char* name, auto& value, const char* help, Bounds bounds) {
      return command.add_option(name, value, help)->capture_default_str()->check(within(bounds));
    };
    const auto add_list = [&](const char* name, std::vector<std::vector<double>>& lists, const char* help) {
      const auto read = [&lists](const std::vector<std::string>& texts) {
        for (const std::string& text : texts) lists.push_back(numbers(text, ','));
      };
      return command.add_option_function<std::vector<std::string>>(name, read, help)->allow_extra_args(false);
    };
    constexpr Bounds kCount{0, 1e6};
    add("--spectra", simulate_.spectra, "Spectra to write (default 16; for pulses 32654)", {1, 1e9});
    add("--channels", simulate_.channels, "Channels to write (default 65536; for pulses 1024)", {1, 1 << 30});
    add("--channel-hz", simulate_.channel_hz, "Channel width (default 2.794; for pulses 835938)",
        {1e-3, 1e9});
    add("--tsamp", simulate_.spectrum_s, "Seconds per spectrum (default 18.25; for pulses 0.000306)",
        {1e-6, 1e5});
    add("--fch1", simulate_.first_channel_mhz,
        "The first channel's centre, MHz (default 8421.39; for pulses 1711.58)", {0, 1e7});
    command.add_flag("--ascending", simulate_.ascending, "Frequency rises with the channel");
    command.add_option("--source", simulate_.source, "Source name")->capture_default_str();
    add("--seed", simulate_.seed, "The same seed gives the same file", {0, 4e9});
    add("--snr", simulate_.snr, "The ideal S/N of random tones and pulses", {0, 1e9});

    const std::array for_tones{
        add_list("--tone", simulate_.tones, "A tone, in the first beam; repeatable")
            ->type_name("MHZ,HZ_PER_S,SNR[,WIDTH_HZ]"),
        add("--tones", simulate_.random_tones, "Random tones per beam", kCount),
        add("--drift", simulate_.max_drift_hz_s, "The random tones' fastest drift, Hz/s", kRateBounds),
        add("--rfi-tones", simulate_.rfi_tones, "Stationary tones of S/N 100, in every beam", kCount),
        add("--rfi-impulses", simulate_.rfi_impulses, "Single bright samples, in every beam", kCount),
        add("--coarse-size", simulate_.coarse_size, "Channels after which the roll-off and DC spike repeat",
            kCoarseBounds),
        add("--rolloff", simulate_.rolloff, "Share of each edge where the gain falls", {0, 0.5}),
        command.add_flag("--dc-spike", simulate_.dc_spike, "Raise each coarse channel's centre")};
    const std::array for_pulses{
        add_list("--pulse", simulate_.pulses, "A pulse, in the first beam; repeatable")
            ->type_name("TIME_S,DM,SNR[,WIDTH_S[,LOW_MHZ,HIGH_MHZ]]"),
        add("--pulses", simulate_.random_pulses, "Random pulses per beam", kCount),
        add("--dm", simulate_.dm_max, "The random pulses' highest DM", kDmBounds),
        add("--rfi-pulses", simulate_.rfi_pulses, "Undispersed pulses of S/N 50, in every beam", kCount),
        add("--shared-noise", simulate_.shared_sigmas, "Noise that all beams share, in sigmas of their own",
            {0, 10}),
        command.add_flag("--busy", simulate_.busy, "The interference of a busy site, in every beam")};
    for (CLI::Option* option : for_tones) option->group("Tones, in float32");
    for (CLI::Option* option : for_pulses)
      option->group("Pulses, in 8 bits")->each([this](const std::string&) { simulate_.for_pulses = true; });
    const std::function<void(const Paths&)> check_voltages = add_voltage_flags(command, simulate_);
    command.callback([this, for_tones, check_voltages] {
      check_voltages(files());
      if (simulate_.for_pulses &&
          std::ranges::any_of(for_tones, [](const CLI::Option* option) { return option->count() > 0; }))
        throw UsageError("a file holds tones or pulses, so give the options of only one");
    });
  }

  void add_bench() {
    CLI::App& command = add_command("bench", "Time the pipeline on standard workloads",
                                    [this] { return bench(config_, bench_); });
    // A default outside the bounds stands for the workload's own value, so the help does not show it.
    const auto add = [&](const char* name, auto& value, const char* help, Bounds bounds) {
      CLI::Option* option = command.add_option(name, value, help)->check(within(bounds));
      if (bounds.hold(static_cast<double>(value))) option->capture_default_str();
    };
    command.add_option("WORKLOAD", bench_.workloads,
                       "drift-gbt, drift-meerkat, drift-long, pulse-meerkat, pulse-parkes, pulse-chime or "
                       "beamform-meerkat (default: all)");
    command.add_flag("--json", bench_.as_json, "One line of JSON per workload");
    add("--runs", bench_.runs, "Timed runs", {1, 1000});
    add("--beams", bench_.beams, "Beams (default: the workload's; for pulses on a CPU, 1)", {1, 4096});
    add("--coarse-channels", bench_.coarse_channels, "Coarse channels per beam (default: 4 GiB in all)",
        {1, 4096});
    add("--antennas", bench_.antennas, "For voltages: antennas", {1, 4096});
    add("--spectra", bench_.spectra, "For voltages: spectra of 5 s (default 57; on a CPU, 8)", {2, 4096});
    add("--tones", bench_.tones, "Tones per coarse channel", {0, 1e4});
    add("--tone-snr", bench_.tone_snr, "The tones' ideal S/N", {1, 1e9});
    add("--seconds", bench_.seconds,
        "Seconds of each beam, with a pulse in every 10 (default 120; pulse-chime, 600)", {1, 1e5});
    add("--pulse-snr", bench_.pulse_snr, "The pulses' ideal S/N", {1, 1e9});
    add("--pulse-band", bench_.pulse_band, "The share of the band that each pulse fills", {0.01, 1});
    command.add_flag("--live", bench_.live,
                     "Draw the samples during each run, for more than the host can hold");
    add("--impulses", bench_.impulses, "Undispersed pulses a minute, in every beam", {0, 1e5});
    command.add_flag("--busy", bench_.busy, "Add the interference of a busy site to a pulse workload");
    flags_.add_machine(command);
    flags_.add_config(command);
  }

  CLI::App program_{"Searches radio filterbank data for drifting narrowband signals and dispersed pulses.",
                    "beamsift"};
  std::map<std::string, std::function<int()>> actions_;  // by the command's name
  Flags flags_;
  Config config_;
  std::vector<std::string> names_;  // of the files or folders
  Grouping grouping_ = Grouping::separate;
  std::optional<Shard> shard_;
  bool only_check_ = false;
  bool as_json_ = false;
  CadenceOptions cadence_;
  CandidatesOptions list_;
  PlotOptions plot_;
  ViewOptions view_;
  ResultCommands results_;
  SendOptions send_;
  SimulateOptions simulate_;
  BenchOptions bench_;
};

}  // namespace
}  // namespace beamsift::app

int main(int count, char** arguments) {
  using namespace beamsift;
  io::serve_library_calls_if_asked(count, arguments);
  try {
    app::start_logging();
    beamsift::add_built_in_kinds();
    allow_many_files();
    const int status = app::CommandLine().run(count, arguments);
    return app::printing_failed() ? app::kFailed : status;
  } catch (const UsageError& error) {
    spdlog::error("{}", error.what());
    return app::kMisused;
  } catch (const std::exception& error) {
    spdlog::error("{}", error.what());
    return app::kFailed;
  }
}
