#include "app/commands/command_line/flags.hpp"

#include "pipeline/graph/search_kind.hpp"
#include "pipeline/pulse/fields.hpp"

namespace beamsift::app {
namespace {

void apply_dm(config::Config& config, const std::string& text) {
  const std::vector<double> ends = numbers(text, ':');
  const auto allowed = [](double dm) { return kDmBounds.hold(dm); };
  if (ends.empty() || ends.size() > 2 || text.ends_with(':') || !std::ranges::all_of(ends, allowed) ||
      ends.front() > ends.back()) {
    throw UsageError(fmt::format("--dm '{}' is not MAX or MIN:MAX, with rising numbers from 0 to {}", text,
                                 kDmBounds.high));
  }
  config.search.of<PulseSettings>().dm_min = ends.size() == 2 ? ends.front() : 0;
  config.search.of<PulseSettings>().dm_max = ends.back();
  config.search.requested = {"pulse"};
}

// Sets a member from a flag's value, which has been checked.
struct FromFlag {
  const std::string& text;

  template <class T>
  void operator()(T* member) const {
    if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>)
      CLI::detail::lexical_cast(text, *member);
  }
  template <class T>
  void operator()(std::optional<T>* member) const {
    (*this)(&member->emplace());
  }
  void operator()(const Choice& choice) const { choice.choose(text); }
};

// Adds a flag for each row that has one, in the sections on reading or in all the others. Returns those that
// choose a search.
std::vector<CLI::Option*> add_table_flags(CLI::App& command, Flags& flags, bool on_reading) {
  std::vector<CLI::Option*> choosing;
  SearchSettings defaults;
  for (const SettingGroup& group : setting_groups(defaults)) {
    for (const Field& field : group.fields) {
      if (field.flag == nullptr || on_reading != (group.name == "samples" || group.name == "header"))
        continue;
      const auto apply = [section = group.name, name = field.name](config::Config& config,
                                                                   const std::string& text) {
        const std::vector<SettingGroup> groups = setting_groups(config.search);
        const Field& own = *find_field(std::ranges::find(groups, section, &SettingGroup::name)->fields, name);
        std::visit(FromFlag{text}, own.member);
        if (own.chooses_search) config.search.requested = {section};
      };
      const bool whole = field.as<Index>() != nullptr || field.as<std::optional<Index>>() != nullptr;
      const std::string help = field.as<double>() != nullptr
                                   ? fmt::format("{} (default {})", field.help, field.text())
                                   : field.help;
      CLI::Option* option = flags.add<std::string>(command, field.flag, help, apply);
      if (const auto* choice = std::get_if<Choice>(&field.member)) {
        option->check(CLI::IsMember(std::vector<std::string>(choice->words.begin(), choice->words.end())));
      } else if (field.bounds.low < field.bounds.high) {
        CLI::Validator type =
            whole ? CLI::Validator(CLI::TypeValidator<Index>()) : CLI::Validator(CLI::Number);
        option->type_name(*field.unit != '\0' ? field.unit : "NUMBER")
            ->check(within(field.bounds))
            ->check(type.description(""));
      }
      if (field.chooses_search) choosing.push_back(option);
    }
  }
  return choosing;
}

}  // namespace

CLI::Validator within(Bounds bounds) {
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
  add_table_flags(*command.add_option_group("To overrule a header"), flags, true);
}

void add_search_settings(CLI::App& command, Flags& flags) {
  using config::Config;
  const std::vector<CLI::Option*> choosing = add_table_flags(command, flags, false);
  CLI::Option* dm =
      flags
          .add<std::string>(command, "--dm",
                            "Search for pulses of these dispersion measures (default 0:2000)", apply_dm)
          ->type_name("[MIN:]MAX");
  for (CLI::Option* other : choosing) dm->excludes(other);
  const auto apply_snr = [](Config& config, const double& snr) {
    for (const SearchKind* kind : search_kinds())
      *find_field(kind->settings_fields(config.search), "snr")->as<double>() = snr;
  };
  flags
      .add<double>(command, "--snr", "Threshold, in standard deviations (default 10 for tones, 8 for pulses)",
                   apply_snr)
      ->check(within(kSnrBounds));
  flags.add_mask<Mask::Unit::mhz>(command, "--mask-mhz", "Leave out these frequencies; repeatable");
  flags.add_mask<Mask::Unit::channels>(command, "--mask-channels",
                                       "Leave out these channels, counted from 0; repeatable");
  flags.add_output(command);
  flags
      .add<std::vector<std::string>>(command, "--export",
                                     "Also write turboSETI's or Heimdall's files, in DIR/exports",
                                     [](Config& config, const std::vector<std::string>& formats) {
                                       config.products.exports = {formats.begin(), formats.end()};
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
