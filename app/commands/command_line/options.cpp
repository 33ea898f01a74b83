#include "app/commands/command_line/options.hpp"

#include <array>

#include "pipeline/drift/fields.hpp"
#include "pipeline/pulse/fields.hpp"

namespace beamsift::app {
namespace {

void add_folder(CLI::App& command, std::filesystem::path& directory) {
  command.add_option("DIR", directory, "An output folder of search or serve")->type_name("")->required();
}

CLI::App& add_filters(CLI::App& command, CandidateFilter& filter) {
  CLI::App& group = *command.add_option_group("Filters");
  for (const CandidateFilter::Key& key : CandidateFilter::kKeys) {
    const auto read = [&filter, key](const std::string& text) {
      try {
        filter.set(key.name, text);
      } catch (const UsageError& error) {
        throw UsageError(fmt::format("--{}: {}", key.name, error.what()));
      }
    };
    group.add_option_function<std::string>(fmt::format("--{}", key.name), read, key.help)
        ->type_name(std::string(key.form));
  }
  return group;
}

void add_cadence_rules(CLI::App& command, CadenceOptions& options) {
  const auto read_pattern = [&options](const std::string& text) {
    const auto is_letter = [](char letter) { return letter >= 'A' && letter <= 'Z'; };
    const Index on = std::ranges::count(text, 'A');
    if (!std::ranges::all_of(text, is_letter) || on == 0 || on == std::ssize(text))
      throw UsageError(
          fmt::format("--pattern '{}' is not capital letters, with A for ON and another for OFF", text));
    options.roles.pattern = text;
  };
  command
      .add_option_function<std::string>(
          "--pattern", read_pattern, "The scans in order of time; A is ON (default: from the source names)")
      ->type_name("ABACAD");
  const auto add_names = [&](const char* name, std::vector<std::string>& names, const char* help) {
    command.add_option(name, names, help)->allow_extra_args(false)->type_name("SOURCE|FILE|ID");
  };
  add_names("--on", options.roles.on, "These scans are ON; repeatable");
  add_names("--off", options.roles.off, "These scans are OFF; repeatable");
  add_names("--skip", options.roles.skipped, "Leave these scans out; repeatable");
  command
      .add_option("--min-on", options.rules.min_on,
                  "ON scans that must see it (default: all that could measure it)")
      ->check(within({1, 1e6}));
  command.add_flag("--all", options.rules.keep_rejected,
                   "Also list the rejected signals, with their reasons");
}

}  // namespace

void add_cadence_options(CLI::App& command, CadenceOptions& options) {
  add_folder(command, options.directory);
  add_cadence_rules(command, options);
  command.add_flag("--json", options.as_json, "One line of JSON per event");
}

void add_candidates_options(CLI::App& command, CandidatesOptions& options) {
  add_folder(command, options.directory);
  command
      .add_option("--format", options.format,
                  "dat is turboSETI's, cand Heimdall's, and fetch your_candmaker's")
      ->capture_default_str()
      ->check(CLI::IsMember({"table", "jsonl", "csv", "dat", "cand", "fetch"}));
  command.add_flag("--follow", options.follow, "Go on with new lines, also after the log is rotated");
  CLI::Option* into = command
                          .add_option("--into", options.into,
                                      "Write a .dat or .cand file for each observation and beam there")
                          ->type_name("FOLDER");
  command.add_flag("--replace", options.replace, "Let filtered files take the place of full ones there")
      ->needs(into);
  add_filters(command, options.filter);
}

void add_plot_options(CLI::App& command, PlotOptions& options, CadenceOptions& cadence) {
  add_folder(command, options.directory);
  command.add_option("ID", options.ids,
                     "Lines, or observations for their overviews (default: the strongest candidates, and the "
                     "latest observations)");
  command.add_option("--top", options.top, "How many of those")
      ->capture_default_str()
      ->check(within({1, 1e6}));
  CLI::Option* stack =
      command.add_flag("--cadence", options.cadences, "Stack the scans of each event of the cadences");
  for (CLI::Option* option : add_filters(command, options.filter).get_options()) {
    if (option->get_name() != "--help") option->excludes(stack);
  }
  CLI::App& rules = *command.add_option_group("With --cadence");
  add_cadence_rules(rules, cadence);
  for (CLI::Option* option : rules.get_options()) {
    if (option->get_name() != "--help") option->needs(stack);
  }
}

void add_view_options(CLI::App& command, std::filesystem::path& directory, Address& address) {
  add_folder(command, directory);
  const auto read = [&address](const std::string& text) {
    const std::optional<Address> parsed = Address::parse(text);
    if (!parsed) throw UsageError(fmt::format("--http '{}' is not HOST:PORT", text));
    address = *parsed;
  };
  command.add_option_function<std::string>("--http", read, "Where to listen (default 127.0.0.1:7180)")
      ->type_name("HOST:PORT");
}

void add_http_host_option(CLI::App& command, std::vector<std::string>& hosts) {
  command
      .add_option("--http-host", hosts,
                  "A further name by which the page may be asked for, such as a proxy's; repeatable")
      ->allow_extra_args(false)
      ->type_name("NAME");
}

void add_shard_option(CLI::App& command, std::optional<Shard>& shard) {
  const auto read = [&shard](const std::string& text) {
    constexpr double kMostShards = 100000;
    const std::vector<double> both = numbers(text, '/');
    if (both.size() != 2 || !(both[0] >= 0 && both[0] < both[1] && both[1] <= kMostShards) ||
        std::floor(both[0]) != both[0] || std::floor(both[1]) != both[1])
      throw UsageError(
          fmt::format("--shard '{}' is not I/N, with I from 0 to N - 1 and N up to {}", text, kMostShards));
    shard = Shard{std::llround(both[0]), std::llround(both[1])};
  };
  command
      .add_option_function<std::string>("--shard", read,
                                        "Search only this share of the files, or of a drift file's band")
      ->type_name("I/N");
}

void add_send_options(CLI::App& command, SendOptions& options) {
  const auto read = [&options](const std::string& text) {
    options.spead = text.starts_with("spead://");
    const std::optional<Address> address = options.spead || text.starts_with("tcp://")
                                               ? Address::parse(text.substr(text.find("//") + 2))
                                               : std::nullopt;
    if (!address)
      throw UsageError(fmt::format("--to '{}' is not tcp://HOST:PORT or spead://HOST:PORT", text));
    options.address = *address;
  };
  command.add_option_function<std::string>("--to", read, "The receiver")
      ->type_name("tcp://HOST:PORT|spead://HOST:PORT")
      ->required();
  command
      .add_option("--speed", options.speed,
                  "Times real time (default: 1 for SPEAD; for TCP, all that the receiver takes)")
      ->check(within({1e-3, 1e9}));
}

void add_simulate_options(CLI::App& command, SimulateOptions& options) {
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
  add("--spectra", options.spectra, "Spectra to write (default 16; for pulses 32654)", {1, 1e9});
  add("--channels", options.channels, "Channels to write (default 65536; for pulses 1024)", {1, 1 << 30});
  add("--channel-hz", options.channel_hz, "Channel width (default 2.794; for pulses 835938)", {1e-3, 1e9});
  add("--tsamp", options.spectrum_s, "Seconds per spectrum (default 18.25; for pulses 0.000306)",
      {1e-6, 1e5});
  add("--fch1", options.first_channel_mhz,
      "The first channel's centre, MHz (default 8421.39; for pulses 1711.58)", {0, 1e7});
  command.add_flag("--ascending", options.ascending, "Frequency rises with the channel");
  command.add_option("--source", options.source, "Source name")->capture_default_str();
  add("--seed", options.seed, "The same seed gives the same file", {0, 4e9});
  add("--snr", options.snr, "The ideal S/N of random tones and pulses", {0, 1e9});

  const std::array for_tones{
      add_list("--tone", options.tones, "A tone, in the first beam; repeatable")
          ->type_name("MHZ,HZ_PER_S,SNR[,WIDTH_HZ]"),
      add("--tones", options.random_tones, "Random tones per beam", kCount),
      add("--drift", options.max_drift_hz_s, "Their fastest drift, Hz/s", kRateBounds),
      add("--rfi-tones", options.rfi_tones, "Stationary tones of S/N 100, in every beam", kCount),
      add("--rfi-impulses", options.rfi_impulses, "Single bright samples, in every beam", kCount),
      add("--coarse-size", options.coarse_size, "Channels after which the roll-off and DC spike repeat",
          kCoarseBounds),
      add("--rolloff", options.rolloff, "Share of each edge where the gain falls", {0, 0.5}),
      command.add_flag("--dc-spike", options.dc_spike, "Raise each coarse channel's centre")};
  const std::array for_pulses{
      add_list("--pulse", options.pulses, "A pulse, in the first beam; repeatable")
          ->type_name("TIME_S,DM,SNR[,WIDTH_S[,LOW_MHZ,HIGH_MHZ]]"),
      add("--pulses", options.random_pulses, "Random pulses per beam", kCount),
      add("--dm", options.dm_max, "Their highest DM", kDmBounds),
      add("--rfi-pulses", options.rfi_pulses, "Undispersed pulses of S/N 50, in every beam", kCount)};
  for (CLI::Option* option : for_tones) option->group("Tones, in float32");
  for (CLI::Option* option : for_pulses)
    option->group("Pulses, in 8 bits")->each([&options](const std::string&) { options.for_pulses = true; });
  command.callback([&options, for_tones] {
    if (options.for_pulses &&
        std::ranges::any_of(for_tones, [](const CLI::Option* option) { return option->count() > 0; }))
      throw UsageError("a file holds tones or pulses, so give the options of only one");
  });
}

void add_bench_options(CLI::App& command, BenchOptions& options) {
  const auto add = [&](const char* name, auto& value, const char* help, Bounds bounds) {
    return command.add_option(name, value, help)->check(within(bounds));
  };
  command.add_option("WORKLOAD", options.workloads,
                     "drift-gbt, drift-meerkat, drift-long, pulse-meerkat or pulse-parkes (default: all)");
  command.add_flag("--json", options.as_json, "One line of JSON per workload");
  add("--runs", options.runs, "Timed runs", {1, 1000})->capture_default_str();
  add("--beams", options.beams, "Beams (default: the workload's; for pulses on a CPU, 1)", {1, 4096});
  add("--coarse-channels", options.coarse_channels, "Per beam (default: 4 GiB in all)", {1, 4096});
  add("--tones", options.tones, "Per coarse channel", {0, 1e4})->capture_default_str();
  add("--tone-snr", options.tone_snr, "Their ideal S/N", {1, 1e9})->capture_default_str();
  add("--seconds", options.seconds, "Of each beam, with a pulse in every 10", {1, 1e5})
      ->capture_default_str();
  add("--pulse-snr", options.pulse_snr, "Their ideal S/N", {1, 1e9})->capture_default_str();
  add("--pulse-band", options.pulse_band, "The share of the band that each fills", {0.01, 1})
      ->capture_default_str();
  command.add_flag("--live", options.live,
                   "Draw the samples during each run, for more than the host can hold");
  add("--impulses", options.impulses, "Undispersed ones a minute, in every beam", {0, 1e5})
      ->capture_default_str();
}

}  // namespace beamsift::app
