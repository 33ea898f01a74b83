#include "io/logs/field_records.hpp"

#include <algorithm>

namespace beamsift::io {
namespace {

struct ToJson {
  template <class T>
  Json operator()(const T* value) const {
    return *value;
  }
  template <class T>
  Json operator()(const std::optional<T>* value) const {
    return *value ? Json(**value) : Json();
  }
  Json operator()(const double* number) const { return std::isnan(*number) ? Json() : Json(*number); }
  Json operator()(const std::string* text) const { return text->empty() ? Json() : Json(*text); }
  Json operator()(const Choice& choice) const { return choice.word(); }
  Json operator()(const Bounds* ends) const { return {ends->low, ends->high}; }
  Json operator()(const SearchKind* const* kind) const { return (*kind)->name; }
  Json operator()(const std::vector<SkyPosition>* positions) const {
    Json list = Json::array();
    for (const auto& [ra_deg, dec_deg] : *positions) list.push_back({ra_deg, dec_deg});
    return list;
  }
  Json operator()(const std::vector<BeamSnr>* beams) const {
    Json list = Json::array();
    for (const auto& [beam, snr] : *beams) list.push_back({{"beam", beam}, {"snr", snr}});
    return list;
  }
};

struct FromJson {
  const Json& value;

  template <class T>
  void operator()(T* member) const {
    if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) *member = value.get<T>();
  }
  template <class T>
  void operator()(std::optional<T>* member) const {
    *member = value.get<T>();
  }
  void operator()(const Choice& choice) const { choice.choose(value.get<std::string>()); }
  void operator()(Bounds* ends) const { *ends = {value.at(0), value.at(1)}; }
  void operator()(std::vector<SkyPosition>* positions) const {
    for (const Json& angles : value) positions->push_back({angles.at(0), angles.at(1)});
  }
};

}  // namespace

std::string to_line(const Json& record) {
  return record.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

std::string as_logged(std::string_view text) { return Json::parse(to_line(text)); }

std::vector<std::string> texts_in(const Json& record, const char* key) {
  std::vector<std::string> texts;
  for (const Json& entry : record.value(key, Json::array()))
    texts.push_back(entry.is_string() ? entry.get<std::string>() : "");
  return texts;
}

Json value_of(const Field& field) {
  Json value = std::visit(ToJson{}, field.member);
  return field.none && value == *field.none ? Json() : value;
}

Json record_of(const Fields& fields) {
  Json record;
  for (const Field& field : fields) record[field.name] = value_of(field);
  return record;
}

void read_fields(const Json& record, const Fields& fields) {
  for (const Field& field : fields) {
    if (const auto value = record.find(field.name); value != record.end() && !value->is_null())
      std::visit(FromJson{*value}, field.member);
  }
}

Json settings_record(SearchSettings settings) {
  Json record;
  for (const SettingGroup& group : setting_groups(settings)) {
    // The masks come between the kinds and the other sections.
    if (group.kind == nullptr) record.emplace("masks", Json::array());
    for (const Field& field : group.fields) {
      if (field.in_id == InId::always || find_field(group.changed, field.name) != nullptr)
        record[group.name][field.name] = value_of(field);
    }
  }
  for (const Mask& mask : settings.masks)
    record["masks"].push_back({{mask.unit == Mask::Unit::mhz ? "mhz" : "channels", {mask.from, mask.to}}});
  return record;
}

SearchSettings settings_from(const Json& observation) {
  const Json& record = observation.at("settings");
  SearchSettings settings;
  for (const SettingGroup& group : setting_groups(settings))
    read_fields(record.value(group.name, Json()), group.fields);
  for (const Json& mask : record.at("masks")) {
    const bool mhz = mask.contains("mhz");
    const Json& ends = mask.at(mhz ? "mhz" : "channels");
    settings.masks.push_back({mhz ? Mask::Unit::mhz : Mask::Unit::channels, ends.at(0), ends.at(1)});
  }
  if (const Json& plan = observation.at("plan"); !plan.is_null())
    settings.requested = {plan.at("kind").get<std::string>()};
  if (const Json injection = observation.value("injection", Json()); !injection.is_null())
    read_fields(injection.at("settings"), injection_fields(settings.injection.emplace(), settings));
  return settings;
}

}  // namespace beamsift::io
