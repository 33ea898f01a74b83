#include "io/logs/field_records.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <unordered_map>

#include <simdjson.h>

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
  // Both ends of each range are included. No range gives null.
  Json operator()(const std::vector<Range>* ranges) const {
    Json list;
    for (const Range& range : *ranges) list.push_back({range.begin, range.end - 1});
    return list;
  }
};

// Sets a setting from its value in an observation's record.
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

// Sets a candidate's member from its value in the log. Throws simdjson_error for a value of the wrong type.
struct FromLog {
  simdjson::dom::element value;

  template <class T>
  void operator()(T* member) const {
    if constexpr (std::is_arithmetic_v<T>) *member = static_cast<T>(value);
  }
  template <class T>
  void operator()(std::optional<T>* member) const {
    *member = static_cast<T>(value);
  }
  void operator()(std::string* text) const { *text = std::string_view(value); }
  void operator()(Bounds* ends) const {
    *ends = {static_cast<double>(value.at(0)), static_cast<double>(value.at(1))};
  }
  void operator()(const Choice& choice) const {
    if (!choice.choose(value)) throw simdjson::simdjson_error(simdjson::INCORRECT_TYPE);
  }
  void operator()(std::vector<BeamSnr>* beams) const {
    for (const simdjson::dom::element beam : simdjson::dom::array(value))
      beams->push_back({static_cast<Index>(beam["beam"]), static_cast<double>(beam["snr"])});
  }
  void operator()(std::vector<Range>* ranges) const {
    for (const simdjson::dom::element ends : simdjson::dom::array(value)) {
      const auto end = [&](int i) {
        return std::clamp(static_cast<Index>(ends.at(i)), Index{0}, kMaxChannels);
      };
      ranges->push_back({end(0), end(1) + 1});
    }
  }
};

// Gives a member the value that stands for null. A string or a list keeps its memory for the next candidate.
void clear(const Field& field) {
  std::visit(
      [&]<class Member>(Member member) {
        if constexpr (std::is_same_v<Member, double*>)
          *member = NAN;
        else if constexpr (std::is_same_v<Member, Index*>)
          *member = field.none.value_or(0);
        else if constexpr (std::is_same_v<Member, Bounds*>)
          *member = {NAN, NAN};
        else if constexpr (requires { member->clear(); })
          member->clear();
        else if constexpr (requires { member->reset(); })
          member->reset();
      },
      field.member);
}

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

double number_of(const Field& field) {
  if (const auto* number = field.as<double>()) return *number;
  const auto* maybe = field.as<std::optional<Index>>();
  const Index* whole = maybe != nullptr && *maybe ? &**maybe : field.as<Index>();
  return whole != nullptr && field.none != *whole ? static_cast<double>(*whole) : NAN;
}

std::vector<LoggedField> logged_fields() {
  using Type = LoggedField::Type;
  std::deque<Candidate> blanks;
  Fields own;
  for (const SearchKind* kind : search_kinds())
    std::ranges::copy(kind->candidate_fields(blanks.emplace_back()), std::back_inserter(own));
  std::vector<LoggedField> fields;
  for (const Field& field : fields_of(blanks.emplace_back(), own)) {
    const bool whole = field.as<Index>() != nullptr || field.as<std::optional<Index>>() != nullptr;
    const bool text = field.as<std::string>() != nullptr || field.as<const SearchKind*>() != nullptr ||
                      std::holds_alternative<Choice>(field.member);
    if (std::ranges::count(fields, field.name, &LoggedField::name) == 0)
      fields.push_back({field.name, field.as<double>() != nullptr ? Type::number
                                    : whole                       ? Type::integer
                                    : text                        ? Type::text
                                                                  : Type::list});
  }
  return fields;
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

Json site_record(const std::optional<Site>& site) {
  if (!site) return {};
  return {{"name", site->name.empty() ? Json() : Json(site->name)},
          {"itrf_m", site->place},
          {"dish_m", site->dish_m > 0 ? Json(site->dish_m) : Json()}};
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
  if (const Json site = observation.value("site", Json()); !site.is_null()) {
    Site& own = settings.annotations.site.emplace(Site{.place = site.at("itrf_m")});
    read_fields(site, {{"name", &own.name}, {"dish_m", &own.dish_m}});
  }
  read_fields(observation, {{"sefd_jy", &settings.annotations.sefd_jy}});
  return settings;
}

struct CandidateParser::State {
  // The candidate that all those of one kind are read into, with its table. The table points into it.
  struct KindReader {
    explicit KindReader(const SearchKind* kind) : candidate{.kind = kind}, fields(fields_of(candidate)) {
      for (const Field& field : fields) by_name[field.name] = &field;
    }

    Candidate candidate;
    Fields fields;
    std::unordered_map<std::string_view, const Field*> by_name;
  };

  simdjson::dom::parser parser;
  std::map<const SearchKind*, KindReader> readers;
  const KindReader* last = nullptr;
};

CandidateParser::CandidateParser() : state_(std::make_unique<State>()) {}
CandidateParser::~CandidateParser() = default;

const Fields& CandidateParser::fields() const { return state_->last->fields; }

const Candidate* CandidateParser::parse(std::string_view text) try {
  const simdjson::dom::object record = state_->parser.parse(text.data(), text.size());
  const SearchKind* kind = find_search_kind(record["kind"]);
  if (kind == nullptr || !record["verdict"].is_string()) return nullptr;
  State::KindReader& reader = state_->readers.try_emplace(kind, kind).first->second;
  state_->last = &reader;
  std::ranges::for_each(reader.fields, clear);
  Index lacking = std::ranges::count(reader.fields, true, &Field::required);
  for (const simdjson::dom::key_value_pair entry : record) {
    const auto field = reader.by_name.find(entry.key);
    if (field == reader.by_name.end() || entry.value.is_null()) continue;
    std::visit(FromLog{entry.value}, field->second->member);
    lacking -= field->second->required ? 1 : 0;
  }
  reader.candidate.reason_code = reason_code_of(reader.candidate.reason);
  reader.candidate.settle_group();
  return lacking > 0 || reader.candidate.id.empty() ? nullptr : &reader.candidate;
} catch (const simdjson::simdjson_error&) {
  return nullptr;
}

}  // namespace beamsift::io
