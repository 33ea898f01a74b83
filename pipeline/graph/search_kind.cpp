#include "pipeline/graph/search_kind.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "pipeline/core/errors.hpp"

namespace beamsift {
namespace {

std::vector<const SearchKind*>& registry() {
  static std::vector<const SearchKind*> kinds;
  return kinds;
}

std::vector<SettingGroup> groups_without_changes(SearchSettings& settings) {
  std::vector<SettingGroup> groups;
  for (const SearchKind* kind : registry())
    groups.push_back({kind->name, kind->settings_fields(settings), {}, kind});
  groups.insert(groups.end(), {{"beams", fields_of(settings.beams)},
                               {"part", fields_of(settings.part)},
                               {"samples", fields_of(settings.samples)},
                               {"header", fields_of(settings.samples.header)},
                               {"voltages", fields_of(settings.samples.voltages)}});
  return groups;
}

}  // namespace

Locus SearchKind::repeat_locus(const Candidate& candidate, const SearchFrame& frame, double /*window_s*/,
                               double shift_s) const {
  return {candidate.mjd * kDaySeconds - shift_s, frame.header.spectrum_s};
}

std::optional<double> SearchKind::repeat_distance(const Candidate& a, const SearchFrame& a_frame,
                                                  const Candidate& b, const SearchFrame& /*b_frame*/,
                                                  double shift_s) const {
  const double samples = std::hypot(((b.mjd - a.mjd) * kDaySeconds + shift_s) / a_frame.header.spectrum_s,
                                    (b.frequency_mhz - a.frequency_mhz) / a_frame.header.channel_step_mhz);
  return std::round(samples) == 0 ? std::optional(samples) : std::nullopt;
}

void add_search_kind(const SearchKind& kind) {
  if (find_search_kind(kind.name) == nullptr) registry().push_back(&kind);
}

const std::vector<const SearchKind*>& search_kinds() { return registry(); }

const SearchKind* find_search_kind(std::string_view name) {
  const auto found = std::ranges::find(registry(), name, &SearchKind::name);
  return found == registry().end() ? nullptr : *found;
}

const SearchKind& choose_search_kind(const Header& header, const SearchSettings& settings, const char** why) {
  const SearchKind* chosen = nullptr;
  for (const SearchKind* kind : registry()) {
    if (!settings.requested.empty() && !settings.requested.contains(kind->name)) continue;
    const SearchKind::Suitability suitability = kind->suitability(header);
    if (chosen == nullptr || suitability.suits) chosen = kind;
    if (why != nullptr && suitability.why != nullptr && settings.requested.size() != 1)
      *why = suitability.why;
  }
  if (chosen == nullptr) throw UsageError("there is no such kind of search");
  return *chosen;
}

std::vector<SettingGroup> setting_groups(SearchSettings& settings) {
  SearchSettings defaults;
  const std::vector<SettingGroup> usual = groups_without_changes(defaults);
  std::vector<SettingGroup> groups = groups_without_changes(settings);
  for (std::size_t i = 0; i < groups.size(); ++i) {
    std::ranges::copy_if(groups[i].fields, std::back_inserter(groups[i].changed), [&](const Field& field) {
      return field.text() != find_field(usual[i].fields, field.name)->text();
    });
  }
  return groups;
}

std::string injection_text(InjectionSettings injection, const SearchSettings& search) {
  std::string text = fmt::format("{:g} an hour from seed {}", injection.per_hour, injection.seed);
  for (const Field& field : injection_fields(injection, search)) {
    if (const Bounds* range = field.as<Bounds>())
      text += fmt::format(", {} {:g} to {:g} {}", field.help, range->low, range->high, field.unit);
  }
  return text;
}

Fields injection_fields(InjectionSettings& injection, const SearchSettings& search, const SearchKind* kind) {
  Fields fields = fields_of(injection);
  for (const SearchKind* each : kind != nullptr ? std::vector{kind} : registry())
    std::ranges::copy(each->injection_fields(injection, search), std::back_inserter(fields));
  return fields;
}

}  // namespace beamsift
