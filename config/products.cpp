#include "config/products.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <sstream>

#include "pipeline/core/errors.hpp"
#include "pipeline/pulse/fields.hpp"

namespace beamsift::config {
namespace {

// A list is a range's ends, or its choices. Only candidates pass, unless it names verdicts.
CandidateFilter read_filter(const Node& node) {
  CandidateFilter filter;
  Node::Readers readers;
  readers.reserve(CandidateFilter::kKeys.size());
  for (const CandidateFilter::Key& key : CandidateFilter::kKeys) {
    readers.emplace_back(key.name, [&filter, key](const Node& value) {
      std::vector<std::string> parts;
      for (const Node& part : value.one_or_more())
        parts.push_back(key.is_range() && part.is_empty() ? "" : part.text());
      if (parts.size() > 1 && !key.is_range() && !key.is_choice()) value.refuse("expected one value");
      try {
        filter.set(key.name, fmt::format("{}", fmt::join(parts, key.is_range() ? ":" : ",")));
      } catch (const UsageError& error) {
        value.refuse(error.what());
      }
    });
  }
  node.keys(readers);
  if (const std::optional<std::string> cause = filter.why_nothing_passes())
    node.refuse("nothing can pass it, since " + *cause);
  return filter.or_verdicts("candidate");
}

VoEventSettings read_voevents(const Node& node) {
  VoEventSettings settings{.filter = CandidateFilter().or_verdicts("candidate")};
  node.keys({
      {"ivorn",
       [&](const Node& value) {
         settings.ivorn = value.text();
         const auto plain = [](unsigned char letter) {
           return std::isalnum(letter) != 0 ||
                  std::string_view("._~-/").find(static_cast<char>(letter)) != std::string::npos;
         };
         constexpr std::string_view kScheme = "ivo://";
         if (!settings.ivorn.starts_with(kScheme) || settings.ivorn == kScheme ||
             !std::ranges::all_of(settings.ivorn.substr(kScheme.size()), plain))
           value.refuse("expected ivo://AUTHORITY/INSTRUMENT, with letters, digits and . _ ~ -");
       }},
      {"role",
       [&](const Node& value) {
         settings.test = value.choice<bool>({"observation", "test"});
       }},
      {"error_deg",
       [&](const Node& value) {
         settings.error_deg = value.number({0, 180});
       }},
      {"filter",
       [&](const Node& value) {
         settings.filter = read_filter(value);
         if (!settings.filter.leaves_room_for(*find_search_kind("pulse")))
           value.refuse("nothing can pass it, since only pulses get VOEvents");
       }},
  });
  if (settings.ivorn.empty()) node.refuse("it needs ivorn, as ivo://AUTHORITY/INSTRUMENT");
  return settings;
}

std::string find_program(const Node& node) {
  std::string name = node.text();
  const auto runs = [](const std::string& path) {
    return access(path.c_str(), X_OK) == 0 && !std::filesystem::is_directory(path);
  };
  const char* folders = std::getenv("PATH");
  if (name.find('/') != std::string::npos) {
    if (runs(name)) return name;
  } else if (folders != nullptr) {
    std::istringstream list(folders);
    for (std::string folder; std::getline(list, folder, ':');) {
      if (std::string path = std::filesystem::path(folder) / name; !folder.empty() && runs(path)) return path;
    }
  }
  // What follows a space may be arguments, and those may hold a password.
  node.refuse(fmt::format(
      "'{}{}' is not a program that can be run{}", name.substr(0, name.find(' ')),
      name.find(' ') != std::string::npos ? " ..." : "",
      name.find(' ') != std::string::npos ? "; there is no shell, so write [PROGRAM, ARGUMENT, ...]" : ""));
}

// Nothing if the configured search of that kind could log a line that passes.
std::optional<std::string> why_search_cannot_pass(const CandidateFilter& filter, SearchSettings search,
                                                  const SearchKind& kind) {
  // A fit may end somewhat outside the DMs that were searched.
  constexpr double kDmRoom = 1.25;
  if (search.requested.size() == 1 && !search.requested.contains(kind.name))
    return fmt::format("only {} are searched for", find_search_kind(*search.requested.begin())->signals);
  if (const double threshold = *find_field(kind.settings_fields(search), "snr")->as<double>();
      filter.range_of("snr").second < threshold)
    return fmt::format("the search's threshold is S/N {}", threshold);
  if (filter.range_of("dm").first > kDmRoom * search.of<PulseSettings>().dm_max)
    return fmt::format("the search's dm_max is {}", search.of<PulseSettings>().dm_max);
  if (filter.range_of("dm").second < search.of<PulseSettings>().rfi_dm &&
      !filter.admits_verdict(Verdict::rfi) && !filter.admits_verdict(Verdict::injection))
    return fmt::format("a pulse under DM {} is rfi", search.of<PulseSettings>().rfi_dm);
  return std::nullopt;
}

}  // namespace

void require_passable_filters(const Config& config) {
  const auto require = [&](const std::string& name, const CandidateFilter& filter, const SearchKind* only) {
    std::optional<std::string> cause;
    for (const SearchKind* kind : only != nullptr ? std::vector{only} : search_kinds()) {
      if (filter.leaves_room_for(*kind) && !(cause = why_search_cannot_pass(filter, config.search, *kind)))
        return;
    }
    throw UsageError(fmt::format("the filter of {}: nothing can pass it, since {}", name,
                                 cause.value_or("it admits no kind")));
  };
  for (const TriggerSettings& trigger : config.products.triggers)
    require("trigger " + trigger.command.front(), trigger.filter, nullptr);
  if (config.products.voevents)
    require("output.voevents", config.products.voevents->filter, find_search_kind("pulse"));
}

void read_output(const Node& node, Config& config) {
  ProductSettings& products = config.products;
  node.keys({
      {"directory", [&](const Node& value) { config.output = value.path(); }},
      {"cutouts_mib",
       [&](const Node& value) { products.cutout_bytes = value.integer(kDiskBounds) * kMebibyte; }},
      {"cutout_buffer_mib",
       [&](const Node& value) {
         products.cutout_buffer_bytes =
             value.is_auto() ? 0 : value.integer({1, kDiskBounds.high}) * kMebibyte;
       }},
      {"exports",
       [&](const Node& value) {
         for (const Node& format : value.is_scalar() ? value.one_or_more() : value.items())
           products.exports.insert(format.choice<bool>({"dat", "cand"}) ? "cand" : "dat");
       }},
      {"voevents", [&](const Node& value) { products.voevents = read_voevents(value); }},
  });
}

std::vector<TriggerSettings> read_triggers(const Node& node) {
  std::vector<TriggerSettings> triggers;
  for (const Node& item : node.items()) {
    TriggerSettings& trigger =
        triggers.emplace_back(TriggerSettings{.filter = CandidateFilter().or_verdicts("candidate")});
    item.keys({
        {"run",
         [&](const Node& value) {
           for (const Node& word : value.one_or_more())
             trigger.command.push_back(trigger.command.empty() ? find_program(word)
                                       : word.is("")           ? ""
                                                               : word.text());
         }},
        {"filter", [&](const Node& value) { trigger.filter = read_filter(value); }},
        {"per_minute", into(trigger.per_minute, {1, 600})},
        {"timeout_s", into(trigger.timeout_s, {0.01, 100})},
    });
    if (trigger.command.empty()) item.refuse("it needs run, as [PROGRAM, ARGUMENT, ...]");
  }
  return triggers;
}

}  // namespace beamsift::config
