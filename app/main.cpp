#include <spdlog/spdlog.h>

#include <CLI/CLI.hpp>
#include <array>
#include <functional>
#include <optional>

#include "app/commands.hpp"
#include "app/terminal.hpp"
#include "pipeline/data/errors.hpp"

namespace beamsift::app {
namespace {

// Unlike CLI::Range, this also refuses "nan".
CLI::Validator within(config::Bounds bounds) {
  return {[bounds](const std::string& text) {
            const double value = std::strtod(text.c_str(), nullptr);
            return bounds.hold(value)
                       ? std::string()
                       : fmt::format("'{}' is not a number from {} to {}", text, bounds.low, bounds.high);
          },
          ""};
}

// A part that is not a number gives NaN.
std::vector<double> numbers(const std::string& text, char separator) {
  std::vector<double> values;
  for (const std::string& part : CLI::detail::split(text, separator)) {
    if (!CLI::detail::lexical_cast(part, values.emplace_back())) values.back() = NAN;
  }
  return values;
}

// The flags that stand for settings. They are applied over the configuration file.
class Flags {
 public:
  CLI::Option* add_config(CLI::App& command) {
    return command.add_option("--config", file_, "Settings in YAML; flags override them")->type_name("FILE");
  }

  template <class Value>
  CLI::Option* add(CLI::App& command, const std::string& name, const std::string& help,
                   void (*apply)(config::Config&, const Value&)) {
    return command.add_option_function<Value>(
        name,
        [this, apply](const Value& value) {
          changes_.emplace_back([apply, value](config::Config& config) { apply(config, value); });
        },
        help);
  }

  void add_machine(CLI::App& command) {
    add<std::string>(
        command, "--backend", "auto takes the GPU if there is one; gpu never falls back",
        [](config::Config& config, const std::string& name) {
          using Choice = config::BackendChoice;
          config.backend = name == "gpu" ? Choice::gpu : name == "cpu" ? Choice::cpu : Choice::automatic;
        })
        ->check(CLI::IsMember({"auto", "gpu", "cpu"}));
    add<Index>(command, "--threads", "Worker threads (default: one per core)",
               [](config::Config& config, const Index& count) { config.threads = count; })
        ->check(within(config::kThreadBounds));
  }

  template <Mask::Unit Unit>
  void add_mask(CLI::App& command, const std::string& name, const std::string& help) {
    using Texts = std::vector<std::string>;
    add<Texts>(command, name, help,
               [](config::Config& config, const Texts& texts) {
                 for (const std::string& text : texts) {
                   const std::vector<double> ends = numbers(text, ':');
                   if (ends.size() != 2 || !config::kMaskBounds.hold(ends[0]) ||
                       !config::kMaskBounds.hold(ends[1])) {
                     throw UsageError(
                         fmt::format("the mask '{}' is not FROM:TO, with two numbers of 0 or more", text));
                   }
                   config.search.masks.push_back({Unit, ends[0], ends[1]});
                 }
               })
        ->allow_extra_args(false)
        ->type_name("FROM:TO");
  }

  config::Config load() const {
    config::Config config = file_.empty() ? config::Config{} : config::load(file_);
    for (const auto& change : changes_) change(config);
    return config;
  }

 private:
  std::string file_;
  std::vector<std::function<void(config::Config&)>> changes_;
};

void apply_dm(config::Config& config, const std::string& text) {
  const std::vector<double> ends = numbers(text, ':');
  const auto allowed = [](double dm) { return config::kDmBounds.hold(dm); };
  if (ends.empty() || ends.size() > 2 || text.ends_with(':') || !std::ranges::all_of(ends, allowed) ||
      ends.front() > ends.back()) {
    throw UsageError(fmt::format("--dm '{}' is not MAX or MIN:MAX, with rising numbers from 0 to {}", text,
                                 config::kDmBounds.high));
  }
  config.search.pulse.dm_min = ends.size() == 2 ? ends.front() : 0;
  config.search.pulse.dm_max = ends.back();
  config.search.pulse_requested = true;
  config.search.drift_requested = false;
}

void add_search_settings(CLI::App& command, Flags& flags) {
  using config::Config;
  CLI::Option* drift =
      flags
          .add<double>(command, "--drift", "Search for tones drifting by up to this, either way (default 10)",
                       [](Config& config, const double& rate) {
                         config.search.drift.max_rate_hz_s = rate;
                         config.search.drift_requested = true;
                         config.search.pulse_requested = false;
                       })
          ->type_name("HZ_PER_S")
          ->check(within(config::kRateBounds));
  flags
      .add<std::string>(command, "--dm", "Search for pulses of these dispersion measures (default 0:2000)",
                        apply_dm)
      ->type_name("[MIN:]MAX")
      ->excludes(drift);
  flags
      .add<double>(
          command, "--snr", "Threshold, in standard deviations (default 10 for tones, 8 for pulses)",
          [](Config& config, const double& snr) { config.search.drift.snr = config.search.pulse.snr = snr; })
      ->check(within(config::kSnrBounds));
  flags
      .add<double>(command, "--max-width", "Widest pulse (default 0.16)",
                   [](Config& config, const double& seconds) { config.search.pulse.max_width_s = seconds; })
      ->type_name("SECONDS")
      ->check(within(config::kWidthBounds));
  flags
      .add<double>(command, "--window", "Longest integration; windows overlap by half (default 360)",
                   [](Config& config, const double& seconds) { config.search.drift.window_s = seconds; })
      ->type_name("SECONDS")
      ->check(within(config::kWindowBounds));
  flags
      .add<Index>(command, "--coarse-size", "Fine channels per coarse channel (default: from the data)",
                  [](Config& config, const Index& size) { config.search.drift.coarse_size = size; })
      ->check(within(config::kCoarseBounds));
  flags.add_mask<Mask::Unit::mhz>(command, "--mask-mhz", "Leave out these frequencies; repeatable");
  flags.add_mask<Mask::Unit::channels>(command, "--mask-channels",
                                       "Leave out these channels, counted from 0; repeatable");
  flags
      .add<std::string>(command, "--out", "Folder for the logs (default beamsift-out)",
                        [](Config& config, const std::string& folder) { config.output = folder; })
      ->type_name("DIR");
}

void add_simulate_options(CLI::App& command, SimulateOptions& options) {
  const auto add = [&](const char* name, auto& value, const char* help, config::Bounds bounds) {
    return command.add_option(name, value, help)->capture_default_str()->check(within(bounds));
  };
  const auto add_list = [&](const char* name, std::vector<std::vector<double>>& lists, const char* help) {
    const auto read = [&lists](const std::vector<std::string>& texts) {
      for (const std::string& text : texts) lists.push_back(numbers(text, ','));
    };
    return command.add_option_function<std::vector<std::string>>(name, read, help)->allow_extra_args(false);
  };
  constexpr config::Bounds kCount{0, 1e6};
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
      add("--drift", options.max_drift_hz_s, "Their fastest drift, Hz/s", config::kRateBounds),
      add("--rfi-tones", options.rfi_tones, "Stationary tones of S/N 100, in every beam", kCount),
      add("--rfi-impulses", options.rfi_impulses, "Single bright samples, in every beam", kCount),
      add("--coarse-size", options.coarse_size, "Channels after which the roll-off and DC spike repeat",
          config::kCoarseBounds),
      add("--rolloff", options.rolloff, "Share of each edge where the gain falls", {0, 0.5}),
      command.add_flag("--dc-spike", options.dc_spike, "Raise each coarse channel's centre")};
  const std::array for_pulses{
      add_list("--pulse", options.pulses, "A pulse, in the first beam; repeatable")
          ->type_name("TIME_S,DM,SNR[,WIDTH_S[,LOW_MHZ,HIGH_MHZ]]"),
      add("--pulses", options.random_pulses, "Random pulses per beam", kCount),
      add("--dm", options.dm_max, "Their highest DM", config::kDmBounds),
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
  const auto add = [&](const char* name, auto& value, const char* help, config::Bounds bounds) {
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
}

int run(int count, char** arguments) {
  CLI::App program("Searches radio filterbank data for drifting narrowband signals and dispersed pulses.",
                   "beamsift");
  program.set_version_flag("--version", "beamsift " BEAMSIFT_VERSION);
  program.require_subcommand(1);
  Flags flags;
  std::vector<std::string> names;
  const auto files = [&] { return Paths(names.begin(), names.end()); };

  Grouping grouping = Grouping::separate;
  CLI::App& search_command =
      *program.add_subcommand("search", "Search files, and log and print what is found");
  search_command.add_option("FILE", names, "SIGPROC, HDF5 or PSRFITS; each is one observation")->required();
  CLI::Option* beams = search_command.add_flag_callback(
      "--beams", [&] { grouping = Grouping::beams; },
      "The files are the simultaneous beams of one observation");
  search_command
      .add_flag_callback(
          "--join", [&] { grouping = Grouping::consecutive; },
          "The files are consecutive parts of one observation")
      ->excludes(beams);
  add_search_settings(search_command, flags);
  flags.add_machine(search_command);
  flags.add_config(search_command);

  bool only_check = false;
  CLI::App& serve_command =
      *program.add_subcommand("serve", "Search each file that arrives in the watched folders");
  flags.add_config(serve_command)->required();
  serve_command.add_flag("--check", only_check, "Validate, print the plan and its memory, and exit");

  bool as_json = false;
  CLI::App& info_command = *program.add_subcommand("info", "Print the headers of files");
  info_command.add_option("FILE", names, "SIGPROC, HDF5 or PSRFITS")->required();
  info_command.add_flag("--json", as_json, "One line of JSON per file");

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
  if (search_command) return search(config, files(), grouping);
  if (serve_command) return only_check ? check(config) : serve(config, [&] { return flags.load(); });
  if (info_command) return info(config, files(), as_json);
  if (bench_command) return bench(config, bench_options);
  simulate_options.files = files();
  return simulate(simulate_options);
}

}  // namespace
}  // namespace beamsift::app

int main(int count, char** arguments) {
  using namespace beamsift;
  try {
    app::start_logging();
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
