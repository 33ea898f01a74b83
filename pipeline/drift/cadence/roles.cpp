#include "pipeline/drift/cadence/roles.hpp"

#include <spdlog/spdlog.h>

#include <filesystem>
#include <iterator>

#include "pipeline/core/errors.hpp"

namespace beamsift {
namespace {

// The number, band and first input of some scans, for a message.
std::string scans_text(std::span<const Scan> scans) {
  const Scan& first = scans.front();
  return fmt::format("the {} scan(s) of {:.4f} to {:.4f} MHz from {} on", scans.size(), 1e-6 * first.low_hz(),
                     1e-6 * first.high_hz(), first.name());
}

// A gap of this many seconds ends a cadence. No slew takes so long.
constexpr double kCadenceBreakS = 3600;

// The bands of neighbouring compute nodes may overlap a little, and one node's may move a little.
bool share_band(const Scan& a, const Scan& b) {
  const double shared = std::min(a.high_hz(), b.high_hz()) - std::max(a.low_hz(), b.low_hz());
  return shared > 0.5 * std::min(a.high_hz() - a.low_hz(), b.high_hz() - b.low_hz());
}

std::vector<Cadence> split_bands(std::vector<Scan> scans) {
  std::ranges::stable_sort(scans, {}, &Scan::start_s);
  std::vector<Cadence> bands;
  for (Scan& scan : scans) {
    auto band =
        std::ranges::find_if(bands, [&](const Cadence& other) { return share_band(other.back(), scan); });
    if (band == bands.end()) {
      band = bands.emplace(band);
    } else if (scan.start_s() - band->back().start_s() < 0.5 * scan.header.spectrum_s) {
      throw UsageError(fmt::format(
          "{} and {} start at the same time in the same band; --skip one, or search them with --beams",
          band->back().name(), scan.name()));
    }
    band->push_back(std::move(scan));
  }
  std::ranges::stable_sort(bands, {}, [](const Cadence& band) { return band.front().low_hz(); });
  return bands;
}

// Each of the next three functions returns how many of the scans belong with the first scan.

Index until_break(std::span<const Scan> scans) {
  const auto last = std::ranges::adjacent_find(scans, [](const Scan& scan, const Scan& next) {
    return next.start_s() - scan.end_s() > kCadenceBreakS;
  });
  return std::min(last - scans.begin() + 1, std::ssize(scans));
}

Index until_pattern_ends(std::span<const Scan> scans, Index length) {
  if (std::ssize(scans) % length == 0) return length;
  throw UsageError(fmt::format("the pattern has {} letters, which do not fit {}", length, scans_text(scans)));
}

// A new target is a new source that comes back two scans later, once the old one has come back too.
Index until_new_target(std::span<const Scan> scans) {
  const auto source = [&](Index i) { return scans[i].target(); };
  std::map<std::string, Index> visits;
  const auto starts = [&](Index i) {
    return i + 2 < std::ssize(scans) && !visits.contains(source(i)) && source(i + 2) == source(i) &&
           source(i + 1) != source(i) && source(i + 1) != source(0);
  };
  for (Index i = 0; i < std::ssize(scans); ++visits[source(i++)]) {
    if (i == 0 || visits[source(0)] < 2 || !starts(i)) continue;
    if (source(i - 1) == source(0) && starts(i + 1)) {
      throw UsageError(
          fmt::format("a new cadence may begin at {} or at {}; give --pattern, or --skip one cadence",
                      scans[i].name(), scans[i + 1].name()));
    }
    return i;
  }
  return std::ssize(scans);
}

// Divides scans into cadences: by band, at long breaks, and then into runs of `length`. If `length` is 0, a
// cadence ends where the source names move to a new target.
std::vector<Cadence> group_scans(std::vector<Scan> scans, Index length) {
  std::vector<Cadence> cadences;
  for (Cadence& band : split_bands(std::move(scans))) {
    for (std::span<Scan> rest = band; !rest.empty();) {
      // A pattern that names every scan makes them one cadence, however far apart they are.
      std::span<Scan> run = std::ssize(band) == length ? rest : rest.first(until_break(rest));
      for (rest = rest.subspan(run.size()); !run.empty(); run = run.subspan(cadences.back().size())) {
        const Index count = length > 0 ? until_pattern_ends(run, length) : until_new_target(run);
        cadences.emplace_back(std::make_move_iterator(run.begin()),
                              std::make_move_iterator(run.begin() + count));
      }
    }
  }
  return cadences;
}

constexpr std::string_view kUsualPattern = "ABACAD";

// How the user's names refer to a scan: not at all, by its source, or by its file or id. Later values
// overrule earlier ones.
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

// Sets the roles without a pattern, and returns what they came from, for the log.
std::string_view guess_roles(Cadence& scans) {
  std::set<std::string> sources;
  for (const Scan& scan : scans) sources.insert(scan.target());
  const bool usual = scans.size() == kUsualPattern.size();
  // Six different names are more likely a numbering than one ON scan and five OFF.
  if (sources.size() > 1 && !sources.contains("") && !(usual && sources.size() == scans.size())) {
    for (Scan& scan : scans) scan.on = scan.target() == scans.front().target();
    if (scans.size() > 2 && std::ranges::count(scans, true, &Scan::on) == 1)
      spdlog::warn("only the first of {} is ON; if that is wrong, give --pattern or --on", scans_text(scans));
    return "the source names";
  }
  if (!usual) {
    throw UsageError(fmt::format(
        "the source names do not tell ON from OFF in {}; give --pattern, --on or --skip", scans_text(scans)));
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
  spdlog::info("cadence {}: {}; roles from {}", number, scans_text(scans), origin);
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
      throw UsageError(fmt::format("there is no OFF scan in {}", scans_text(group)));
    if (on == 0) {
      spdlog::warn("there is no ON scan in {}, so they are left out", scans_text(group));
      continue;
    }
    log_roles(group, cadences.size() + 1, origin);
    cadences.push_back(std::move(group));
  }
  if (cadences.empty()) throw UsageError("there is no ON scan");
  return cadences;
}

}  // namespace beamsift
