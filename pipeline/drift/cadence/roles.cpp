#include "pipeline/drift/cadence/roles.hpp"

#include <spdlog/spdlog.h>

#include <filesystem>
#include <functional>

#include "pipeline/core/errors.hpp"
#include "pipeline/drift/cadence/grouping.hpp"

namespace beamsift {
namespace {

constexpr std::string_view kUsualPattern = "ABACAD";

// In rising order of precedence.
enum class Naming { none, by_source, by_itself };

Naming naming(const Scan& scan, const std::vector<std::string>& names) {
  Naming closest = Naming::none;
  for (const std::string& name : names) {
    std::error_code error;
    const std::filesystem::path path =
        std::filesystem::weakly_canonical(std::filesystem::absolute(name, error), error);
    const auto is_named = [&](const std::filesystem::path& input) {
      return input == name || input == path || input.filename() == name;
    };
    if (name == scan.observation || std::ranges::any_of(scan.inputs, is_named)) return Naming::by_itself;
    if (source_key(name) == scan.target()) closest = Naming::by_source;
  }
  return closest;
}

std::optional<bool> role_by_hand(const Scan& scan, const RoleChoices& choices) {
  const Naming on = naming(scan, choices.on);
  const Naming off = naming(scan, choices.off);
  if (on != off) return on > off;
  if (on != Naming::none) throw UsageError(fmt::format("{} is named by both --on and --off", scan.name()));
  if (choices.pattern.empty() && choices.on.empty() != choices.off.empty()) return choices.on.empty();
  return std::nullopt;
}

void apply_pattern(Cadence& scans, std::string_view pattern) {
  for (std::size_t i = 0; i < scans.size(); ++i) scans[i].on = pattern[i] == 'A';
}

// Returns what the roles came from.
std::string_view guess_roles(Cadence& scans) {
  std::set<std::string> sources;
  for (const Scan& scan : scans) sources.insert(scan.target());
  const bool usual = scans.size() == kUsualPattern.size();
  // Six different names are more likely a numbering than one ON scan and five OFF.
  if (sources.size() > 1 && !sources.contains("") && !(usual && sources.size() == scans.size())) {
    for (Scan& scan : scans) scan.on = scan.target() == scans.front().target();
    if (scans.size() > 2 && std::ranges::count(scans, true, &Scan::on) == 1)
      spdlog::warn("only the first of {} is ON; if that is wrong, give --pattern or --on", span_text(scans));
    return "the source names";
  }
  if (!usual) {
    throw UsageError(fmt::format(
        "the source names do not tell ON from OFF in {}; give --pattern, --on or --skip", span_text(scans)));
  }
  apply_pattern(scans, kUsualPattern);
  return "the usual ABACAD, since the source names do not tell";
}

std::string set_roles(Cadence& scans, const RoleChoices& choices) {
  std::vector<std::optional<bool>> by_hand;
  for (const Scan& scan : scans) by_hand.push_back(role_by_hand(scan, choices));
  const Index open = std::ranges::count_if(by_hand, [](std::optional<bool> role) { return !role; });
  std::string origin;
  if (open > 0 && choices.pattern.empty()) {
    origin = guess_roles(scans);
  } else if (open > 0) {
    apply_pattern(scans, choices.pattern);
    origin = "the pattern " + choices.pattern;
  }
  for (std::size_t i = 0; i < scans.size(); ++i) scans[i].on = by_hand[i].value_or(scans[i].on);
  if (open < std::ssize(scans)) origin += open > 0 ? ", and --on or --off" : "--on or --off";
  return origin;
}

void log_roles(const Cadence& scans, std::size_t number, const std::string& origin) {
  spdlog::info("cadence {}: {}; roles from {}", number, span_text(scans), origin);
  std::set<std::string> targets;
  for (Index place = 0; const Scan& scan : scans) {
    spdlog::info("cadence {}: scan {} is {}: source '{}', {}, observation {}", number, ++place,
                 scan.on ? "ON" : "OFF", scan.header.source, scan.name(), scan.observation);
    if (scan.on) targets.insert(scan.target());
  }
  if (targets.size() > 1) spdlog::warn("cadence {}: its ON scans name {} sources", number, targets.size());
  if (scans.size() > 3 && std::none_of(scans.end() - 2, scans.end(), std::mem_fn(&Scan::on)))
    spdlog::warn("cadence {}: it ends in several OFF scans, which may belong to another", number);
}

}  // namespace

void select_scans(std::vector<Scan>& scans, const RoleChoices& choices) {
  for (const std::vector<std::string>* names : {&choices.on, &choices.off, &choices.skipped}) {
    for (const std::string& name : *names) {
      if (std::ranges::all_of(scans, [&](const Scan& scan) { return naming(scan, {name}) == Naming::none; }))
        throw UsageError(fmt::format("'{}' is not the source, input or observation id of any scan", name));
    }
  }
  std::erase_if(scans, [&](const Scan& scan) { return naming(scan, choices.skipped) != Naming::none; });
}

std::vector<Cadence> find_cadences(std::vector<Scan> scans, const RoleChoices& choices) {
  std::vector<Cadence> cadences;
  for (Cadence& group : group_scans(std::move(scans), std::ssize(choices.pattern))) {
    const std::string origin = set_roles(group, choices);
    const Index on = std::ranges::count(group, true, &Scan::on);
    if (on == std::ssize(group))
      throw UsageError(fmt::format("there is no OFF scan in {}", span_text(group)));
    if (on == 0) {
      spdlog::warn("there is no ON scan in {}, so they are left out", span_text(group));
      continue;
    }
    log_roles(group, cadences.size() + 1, origin);
    cadences.push_back(std::move(group));
  }
  if (cadences.empty()) throw UsageError("there is no ON scan");
  return cadences;
}

}  // namespace beamsift
