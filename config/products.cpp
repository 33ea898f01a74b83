// Reads the sections that say where candidates go: `output`, `triggers` and `nats`.

#include <fmt/format.h>
#include <unistd.h>

#include <sstream>

#include "config/sections.hpp"
#include "pipeline/core/errors.hpp"
#include "pipeline/core/text.hpp"
#include "pipeline/pulse/fields.hpp"

namespace beamsift::config {
namespace {

// Reads a filter, whose keys are those of `beamsift candidates`. A list gives the two ends of a range, or
// several choices. Unless the filter names verdicts, only the verdict `candidate` passes.
CandidateFilter read_filter(const Node& node) {
  CandidateFilter filter;
  Node::Keys keys;
  keys.reserve(CandidateFilter::kKeys.size());
  for (const CandidateFilter::Key& key : CandidateFilter::kKeys) {
    keys.emplace_back(key.name, [&filter, key](const Node& value) {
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
  node.keys(keys);
  if (const std::optional<std::string> cause = filter.why_nothing_passes())
    node.refuse("nothing can pass it, since " + *cause);
  return filter.or_verdicts("candidate");
}

// An IVORN is the name by which the Virtual Observatory knows an instrument.
std::string read_ivorn(const Node& node) {
  constexpr std::string_view kScheme = "ivo://";
  const auto plain = [](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
           std::string_view("._~-/").find(letter) != std::string::npos;
  };
  std::string ivorn = node.text();
  if (!ivorn.starts_with(kScheme) || ivorn == kScheme ||
      !std::ranges::all_of(ivorn.substr(kScheme.size()), plain))
    node.refuse("expected ivo://AUTHORITY/INSTRUMENT, with letters, digits and . _ ~ -");
  return ivorn;
}

VoEventSettings read_voevents(const Node& node) {
  static constexpr std::array kRoles{"observation", "test"};
  constexpr Bounds kAngleBounds{0, 180};
  VoEventSettings settings{.filter = CandidateFilter().or_verdicts("candidate")};
  const auto read_pulse_filter = [&](const Node& value) {
    settings.filter = read_filter(value);
    if (!settings.filter.leaves_room_for(*find_search_kind("pulse")))
      value.refuse("nothing can pass it, since only pulses get VOEvents");
  };
  node.keys({{"ivorn", [&](const Node& value) { settings.ivorn = read_ivorn(value); }},
             {"role", Choice(&settings.test, kRoles)},
             {"error_deg", [&](const Node& value) { settings.error_deg = value.number(kAngleBounds); }},
             {"filter", read_pulse_filter}});
  if (settings.ivorn.empty()) node.refuse("it needs ivorn, as ivo://AUTHORITY/INSTRUMENT");
  return settings;
}

// Returns the path of the program that the value names, looking along PATH as a shell would.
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
  if (const std::size_t space = name.find(' '); space != std::string::npos)
    node.refuse(fmt::format(
        "'{} ...' is not a program that can be run; there is no shell, so write [PROGRAM, ARGUMENT, ...]",
        name.substr(0, space)));
  node.refuse(fmt::format("'{}' is not a program that can be run", name));
}

// Says why the configured search of that kind can log no candidate that passes, or nothing if it can.
std::optional<std::string> why_search_cannot_pass(const CandidateFilter& filter, SearchSettings search,
                                                  const SearchKind& kind) {
  // A fit may end somewhat above the DMs that were searched, so a filter is refused only if it starts above
  // this multiple of dm_max. It is a judgement: a smaller value could refuse a filter that a pulse can pass.
  constexpr double kDmRoom = 1.25;
  const PulseSettings pulse = search.of<PulseSettings>();
  if (search.requested.size() == 1 && !search.requested.contains(kind.name))
    return fmt::format("only {} are searched for", find_search_kind(*search.requested.begin())->signals);
  if (const double threshold = *find_field(kind.settings_fields(search), "snr")->as<double>();
      filter.range_of("snr").second < threshold)
    return fmt::format("the search's threshold is S/N {}", threshold);
  if (filter.range_of("dm").first > kDmRoom * pulse.dm_max)
    return fmt::format("the search's dm_max is {}", pulse.dm_max);
  if (filter.range_of("dm").second < pulse.rfi_dm && !filter.admits_verdict(Verdict::rfi) &&
      !filter.admits_verdict(Verdict::injection))
    return fmt::format("a pulse under DM {} is rfi", pulse.rfi_dm);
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
  const auto read_exports = [&](const Node& value) {
    for (const Node& format : value.is_scalar() ? value.one_or_more() : value.items())
      products.exports.insert(kExportFormats.at(format.position_in(kExportFormats)));
  };
  node.keys(
      {{"directory", [&](const Node& value) { config.output = value.path(); }},
       {"cutouts_mib",
        [&](const Node& value) { products.cutout_bytes = value.integer(kDiskBounds) * kMebibyte; }},
       {"cutout_buffer_mib", [&](const Node& value) { products.cutout_buffer_bytes = value.memory_bytes(); }},
       {"exports", read_exports},
       {"voevents", [&](const Node& value) { products.voevents = read_voevents(value); }}});
}

std::vector<TriggerSettings> read_triggers(const Node& node) {
  std::vector<TriggerSettings> triggers;
  for (const Node& item : node.items()) {
    TriggerSettings trigger{.filter = CandidateFilter().or_verdicts("candidate")};
    const auto read_command = [&](const Node& value) {
      for (const Node& word : value.one_or_more())
        trigger.command.push_back(trigger.command.empty() ? find_program(word)
                                  : word.is("")           ? ""
                                                          : word.text());
    };
    item.keys({{"run", read_command},
               {"filter", [&](const Node& value) { trigger.filter = read_filter(value); }},
               {"per_minute", &trigger.per_minute, {1, 600}},
               {"timeout_s", &trigger.timeout_s, {0.01, 100}}});
    if (trigger.command.empty()) item.refuse("it needs run, as [PROGRAM, ARGUMENT, ...]");
    triggers.push_back(std::move(trigger));
  }
  return triggers;
}

NatsSettings read_nats(const Node& node) {
  NatsSettings nats;
  const auto read_url = [&](const Node& value) {
    nats.url = value.text();
    if (!nats.url.starts_with("nats://") && !nats.url.starts_with("tls://"))
      value.refuse("expected nats://HOST:PORT or tls://HOST:PORT");
  };
  const auto read_stream = [&](const Node& value) {
    nats.stream = value.text();
    if (nats.stream != file_name_for(nats.stream)) value.refuse("expected only letters, digits, - and _");
  };
  node.keys({{"url", read_url},
             {"stream", read_stream},
             {"node", &nats.node},
             {"first_beam", &nats.first_beam, {0, 1e6}},
             {"wait_s", &nats.wait_s, {0, 3600}}});
  if (nats.url.empty()) node.refuse("it needs url, as nats://HOST:PORT");
  return nats;
}

}  // namespace beamsift::config
