#include "app/commands/command_line/flags.hpp"

#include "config/mask_file.hpp"
#include "io/sky/annotation.hpp"
#include "io/sky/sites.hpp"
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

void apply_gpus(config::Config& config, const std::string& text) {
  std::vector<int>& cards = config.gpus;
  cards.clear();
  if (text == "all") return;
  for (const double card : numbers(text, ',')) {
    if (!config::kCardBounds.hold(card) || std::floor(card) != card || cards.size() == config::kMostWorkers)
      throw UsageError(fmt::format("--gpus '{}' is not 'all', or up to {} numbers with commas between", text,
                                   config::kMostWorkers));
    cards.push_back(static_cast<int>(card));
  }
}

void apply_site(config::Config& config, const std::string& text) try {
  std::vector<double> place = numbers(text, ',');
  if (place.size() == 2) place.push_back(0);
  if (place.size() > 1 && (place.size() > 3 || !kLatitudeBounds.hold(place[0]) ||
                           !kLongitudeBounds.hold(place[1]) || !kHeightBounds.hold(place[2])))
    throw UsageError(fmt::format("'{}' is not LATITUDE,LONGITUDE[,HEIGHT], in degrees and metres", text));
  config.search.annotations.site =
      place.size() > 1 ? site_at(place[0], place[1], place[2]) : site_named(text);
} catch (const UsageError& error) {
  throw UsageError(fmt::format("--site: {}", error.what()));
}

void apply_snr(config::Config& config, double snr) {
  for (const SearchKind* kind : search_kinds())
    *find_field(kind->settings_fields(config.search), "snr")->as<double>() = snr;
}

CLI::Validator one_of(std::span<const char* const> words) {
  return CLI::IsMember(std::vector<std::string>(words.begin(), words.end()));
}

// Sets a field's member, whatever its type, from a flag's text. CLI11 has checked the text already.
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

std::vector<CLI::Option*> Flags::add_tables(CLI::App& command, bool on_reading) {
  std::vector<CLI::Option*> choosing;
  SearchSettings defaults;
  for (const SettingGroup& group : setting_groups(defaults)) {
    for (const Field& field : group.fields) {
      const bool reads = group.name == "samples" || group.name == "header" || group.name == "voltages";
      if (field.flag == nullptr || on_reading != reads) continue;
      const auto apply = [section = group.name, name = field.name](Config& config, const std::string& text) {
        const std::vector<SettingGroup> groups = setting_groups(config.search);
        const Field& own = *find_field(std::ranges::find(groups, section, &SettingGroup::name)->fields, name);
        std::visit(FromFlag{text}, own.member);
        if (own.chooses_search) config.search.requested = {section};
      };
      const bool whole = field.as<Index>() != nullptr || field.as<std::optional<Index>>() != nullptr;
      const std::string help = field.as<double>() != nullptr
                                   ? fmt::format("{} (default {})", field.help, field.text())
                                   : field.help;
      CLI::Option* option = add(command, field.flag, help, apply);
      if (const auto* choice = std::get_if<Choice>(&field.member)) {
        option->check(one_of(choice->words));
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

CLI::Option* Flags::add_config(CLI::App& command) {
  return command.add_option("--config", file_, "Settings in YAML; flags override them")->type_name("FILE");
}

CLI::Option* Flags::add_no_join(CLI::App& command) {
  const auto remember = [this] { changes_.emplace_back([](Config& config) { config.join = false; }); };
  return command.add_flag_callback("--no-join", remember,
                                   "Keep files apart even if they continue each other");
}

void Flags::add_output(CLI::App& command) {
  const auto apply = [](Config& config, const std::string& text) {
    config.output = config::expand_home(text);
  };
  add(command, "--out", "Folder for the logs (default beamsift-out)", apply)->type_name("DIR");
}

void Flags::add_machine(CLI::App& command) {
  const auto apply_backend = [](Config& config, const std::string& name) {
    Choice(&config.backend, config::kBackendNames).choose(name);
  };
  const auto apply_threads = [](Config& config, Index count) { config.threads = count; };
  add(command, "--backend", "auto takes the GPU if there is one; gpu never falls back", apply_backend)
      ->check(one_of(config::kBackendNames));
  add(command, "--gpus", "The cards to use, counted from 0 (default 0)", apply_gpus)->type_name("all|N,N...");
  add<Index>(command, "--threads", "Worker threads (default: one per core)", apply_threads)
      ->check(within(config::kThreadBounds));
}

void Flags::add_mask(CLI::App& command, const char* name, Mask::Unit unit, const char* help) {
  const auto apply = [unit](Config& config, const std::vector<std::string>& texts) {
    for (const std::string& text : texts) {
      const std::vector<double> ends = numbers(text, ':');
      if (ends.size() != 2 || !config::kMaskBounds.hold(ends[0]) || !config::kMaskBounds.hold(ends[1]))
        throw UsageError(fmt::format("the mask '{}' is not FROM:TO, with two numbers of 0 or more", text));
      config.search.masks.push_back({unit, ends[0], ends[1]});
    }
  };
  add<std::vector<std::string>>(command, name, help, apply)->allow_extra_args(false)->type_name("FROM:TO");
}

void Flags::add_catalogue(CLI::App& command) {
  const auto apply = [](Config& config, const std::string& file) {
    config.search.annotations.catalogue = config::load_catalogue(config::expand_home(file));
  };
  add(command, "--catalogue", "Known sources, as CSV with name,ra_deg,dec_deg,dm", apply)->type_name("FILE");
}

void Flags::add_sefd(CLI::App& command) {
  const auto apply = [](Config& config, double jy) { config.search.annotations.sefd_jy = jy; };
  add<double>(command, "--sefd-jy", "The system equivalent flux density, for fluences and limits", apply)
      ->check(within(kSefdBounds));
}

void Flags::add_allow_labels(CLI::App& command) {
  const auto remember = [this] { changes_.emplace_back([](Config& config) { config.allow_labels = true; }); };
  command.add_flag_callback("--allow-labels", remember, "Let whoever can open the page label candidates");
}

void Flags::add_search(CLI::App& command) {
  const std::vector<CLI::Option*> choosing = add_tables(command, false);
  CLI::Option* dm =
      add(command, "--dm", "Search for pulses of these dispersion measures (default 0:2000)", apply_dm);
  dm->type_name("[MIN:]MAX");
  for (CLI::Option* other : choosing) dm->excludes(other);
  add<double>(command, "--snr", "Threshold, in standard deviations (default 10 for tones, 8 for pulses)",
              apply_snr)
      ->check(within(kSnrBounds));
  add_mask(command, "--mask-mhz", Mask::Unit::mhz, "Leave out these frequencies; repeatable");
  add_mask(command, "--mask-channels", Mask::Unit::channels,
           "Leave out these channels, counted from 0; repeatable");
  const auto apply_mask_files = [](Config& config, const std::vector<std::string>& files) {
    for (const std::string& file : files)
      config::add_mask_file(config::expand_home(file), config.search.masks);
  };
  add<std::vector<std::string>>(command, "--mask-file",
                                "Leave out the channels of this list, or of this rfifind .mask; repeatable",
                                apply_mask_files)
      ->allow_extra_args(false)
      ->type_name("FILE");
  InjectionSettings injection;
  command
      .add_option("--inject", injections_per_hour_,
                  "Add this many test signals an hour, to measure completeness")
      ->type_name("PER_HOUR")
      ->check(within(find_field(fields_of(injection), "per_hour")->bounds));
  add(command, "--site", "The telescope, for barycentric values (default: from the header)", apply_site)
      ->type_name("NAME|LAT,LON[,HEIGHT_M]");
  add_sefd(command);
  add_catalogue(command);
  add_output(command);
  const auto apply_exports = [](Config& config, const std::vector<std::string>& formats) {
    config.products.exports = {formats.begin(), formats.end()};
  };
  add<std::vector<std::string>>(
      command, "--export", "Also write other programs' files, or time series, in DIR/exports", apply_exports)
      ->allow_extra_args(false)
      ->delimiter(',')
      ->check(one_of(config::kExportFormats));
  const auto apply_cutouts = [](Config& config, Index mib) {
    config.products.cutout_bytes = mib * kMebibyte;
  };
  add<Index>(command, "--cutouts-mib", "Disk space for candidates' cut-outs; 0 for none (default 1024)",
             apply_cutouts)
      ->check(within(config::kDiskBounds));
}

config::Config Flags::load() const {
  Config config = file_.empty() ? Config{} : config::load(file_);
  for (const auto& change : changes_) change(config);
  VoltageSettings& voltages = config.search.samples.voltages;
  voltages.recipe = config::expand_home(voltages.recipe);
  if ((voltages.fft_size & (voltages.fft_size - 1)) != 0) {
    throw UsageError(
        fmt::format("--fft-size (voltages.fft_size) is {}, and must be a power of two", voltages.fft_size));
  }
  if (const TimePart& part = config.search.part; part.until_s && *part.until_s <= part.from_s) {
    throw UsageError(fmt::format("--until (search.part.until_s) is {} s, and must be after the start at {} s",
                                 *part.until_s, part.from_s));
  }
  return config;
}

config::Config Flags::with_injection(config::Config config) const {
  if (!config.inject_in_search && !injections_per_hour_) return config;
  InjectionSettings injection = config::load_search_injection(file_, config.search);
  injection.per_hour = injections_per_hour_.value_or(injection.per_hour);
  if (injection.per_hour == 0) return config;
  if (!config.search.part.whole())
    throw UsageError("test signals cannot be added to a part of a file, as --from and --until take");
  config.search.injection = injection;
  return config;
}

}  // namespace beamsift::app
