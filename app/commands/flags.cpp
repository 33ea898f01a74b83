#include "app/commands/flags.hpp"

#include "io/sources/overruling.hpp"

namespace beamsift::app {
namespace {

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

}  // namespace

CLI::Validator within(config::Bounds bounds) {
  return {[bounds](const std::string& text) {
            const double value = std::strtod(text.c_str(), nullptr);
            return bounds.hold(value)
                       ? std::string()
                       : fmt::format("'{}' is not a number from {} to {}", text, bounds.low, bounds.high);
          },
          ""};
}

std::vector<double> numbers(const std::string& text, char separator) {
  std::vector<double> values;
  for (const std::string& part : CLI::detail::split(text, separator)) {
    if (!CLI::detail::lexical_cast(part, values.emplace_back())) values.back() = NAN;
  }
  return values;
}

std::vector<int> cards_in(const std::string& text) {
  std::vector<int> cards;
  if (text == "all") return cards;
  for (const double card : numbers(text, ',')) {
    if (!config::kCardBounds.hold(card) || std::floor(card) != card || cards.size() == config::kMostWorkers)
      throw UsageError(fmt::format("--gpus '{}' is not 'all', or up to {} numbers with commas between", text,
                                   config::kMostWorkers));
    cards.push_back(static_cast<int>(card));
  }
  return cards;
}

void add_reading_settings(CLI::App& command, Flags& flags) {
  using config::Config;
  CLI::App& group = *command.add_option_group("To overrule a header");
  const auto add_choice = [&](const char* flag, const char* help, const auto& names, auto setting_of) {
    const auto apply = [&names, setting_of](Config& config, const std::string& name) {
      auto& setting = setting_of(config.search.samples);
      setting = static_cast<std::remove_reference_t<decltype(setting)>>(std::ranges::find(names, name) -
                                                                        names.begin());
    };
    flags.add<std::string>(group, flag, help, apply)
        ->check(CLI::IsMember(std::vector<std::string>(names.begin(), names.end())));
  };
  add_choice(
      "--bit-order", "Which end of a byte holds its first channel", kBitOrderNames,
      [](SampleSettings & samples) -> auto& { return samples.bit_order; });
  add_choice(
      "--product-order", "Whether a spectrum is [product][channel] or [channel][product]", kProductOrderNames,
      [](SampleSettings & samples) -> auto& { return samples.product_order; });
  add_choice(
      "--sideband", "upper if the first channel is the lowest; the band's edges stay", kSidebandNames,
      [](SampleSettings & samples) -> auto& { return samples.header.sideband; });
  for (const HeaderKey& key : kHeaderKeys) {
    std::string flag = std::string("--") + key.name;
    std::ranges::replace(flag, '_', '-');
    flags
        .add<std::string>(group, flag, key.help,
                          [&key](Config& config, const std::string& text) {
                            config.search.samples.header.*key.member = std::stod(text);
                          })
        ->type_name("FLOAT")
        ->check(CLI::Number & within({key.low, key.high}));
  }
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
  flags
      .add<Index>(command, "--incoherent-beam", "The beam, counted from 0, that is the incoherent sum",
                  [](Config& config, const Index& beam) { config.search.beams.incoherent = beam; })
      ->check(within(config::kBeamBounds));
  flags.add_mask<Mask::Unit::mhz>(command, "--mask-mhz", "Leave out these frequencies; repeatable");
  flags.add_mask<Mask::Unit::channels>(command, "--mask-channels",
                                       "Leave out these channels, counted from 0; repeatable");
  flags.add_output(command);
  flags
      .add<std::vector<std::string>>(command, "--export",
                                     "Also write turboSETI's or Heimdall's files, in DIR/exports",
                                     [](Config& config, const std::vector<std::string>& formats) {
                                       config.products.dat = std::ranges::count(formats, "dat") > 0;
                                       config.products.cand = std::ranges::count(formats, "cand") > 0;
                                     })
      ->allow_extra_args(false)
      ->delimiter(',')
      ->check(CLI::IsMember({"dat", "cand"}));
  flags
      .add<Index>(command, "--cutouts-mib", "Disk space for candidates' cut-outs; 0 for none (default 1024)",
                  [](Config& config, const Index& size) { config.products.cutout_bytes = size * kMebibyte; })
      ->check(within(config::kDiskBounds));
}

}  // namespace beamsift::app
