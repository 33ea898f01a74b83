#include "config/search.hpp"

#include "pipeline/graph/search_kind.hpp"

namespace beamsift::config {
namespace {

struct FromYaml {
  const Node& value;
  const Field& field;

  void operator()(double* number) const { *number = value.number(field.bounds); }
  void operator()(Index* number) const { *number = value.integer(field.bounds); }
  void operator()(bool* flag) const { *flag = value.boolean(); }
  void operator()(std::string* text) const { *text = value.text(); }
  void operator()(const Choice& choice) const {
    *choice.place = value.choice<unsigned char>({choice.words.begin(), choice.words.end()});
  }
  template <class T>
  void operator()(std::optional<T>* member) const {
    value.is_auto() ? member->reset() : (*this)(&member->emplace());
  }
  void operator()(Bounds* range) const {
    const std::vector<Node> ends = value.one_or_more();
    if (ends.size() > 2) value.refuse("expected one number, or two as [low, high]");
    *range = {ends.front().number(field.bounds), ends.back().number(field.bounds)};
    if (range->low > range->high) value.refuse("the first number is above the second");
  }
  void operator()(std::vector<SkyPosition>* positions) const {
    for (const Node& item : value.items()) {
      const std::vector<Node> angles = item.items();
      if (angles.size() != 2) item.refuse("expected two numbers, as [ra_deg, dec_deg]");
      positions->push_back({angles[0].number({-360, 360}), angles[1].number({-90, 90})});
    }
    if (std::ssize(*positions) > kMaxBeams) value.refuse("there are at most 4096 beams");
  }
  // The other types are only in candidates.
  void operator()(void* /*member*/) const { value.refuse("it cannot be set"); }
};

void read_field(const Node& value, const Field& field) {
  // For a number, `auto` is the default that its struct starts with.
  if (!field.none || !value.is_auto()) std::visit(FromYaml{value, field}, field.member);
}

void read_masks(const Node& node, std::vector<Mask>& masks) {
  const auto reader = [&](Mask::Unit unit) {
    return [&masks, unit](const Node& value) {
      const std::vector<Node> ends = value.items();
      if (ends.size() != 2) value.refuse("expected two numbers, as [first, last]");
      masks.push_back({unit, ends[0].number(kMaskBounds), ends[1].number(kMaskBounds)});
    };
  };
  for (const Node& item : node.items()) {
    item.keys({{"mhz", reader(Mask::Unit::mhz)}, {"channels", reader(Mask::Unit::channels)}});
  }
}

void read_section(const Node& node, const SettingGroup& group, SearchSettings& settings) {
  Node::Readers readers;
  for (const Field& field : group.fields) {
    readers.emplace_back(field.name, [&](const Node& value) {
      read_field(value, field);
      if (field.chooses_search) settings.requested.insert(group.name);
    });
  }
  node.keys(readers);
  if (const char* fault = group.kind != nullptr ? group.kind->fault_in(settings) : nullptr)
    node.refuse(fault);
}

}  // namespace

Node::Readers readers_of(const Fields& fields) {
  Node::Readers readers;
  for (const Field& field : fields)
    readers.emplace_back(field.name, [field](const Node& value) { read_field(value, field); });
  return readers;
}

Node::Readers section_readers(SearchSettings& settings, bool under_search) {
  Node::Readers readers;
  for (const SettingGroup& group : setting_groups(settings)) {
    if (under_search == (group.kind != nullptr || group.name == "beams"))
      readers.emplace_back(group.name,
                           [group, &settings](const Node& node) { read_section(node, group, settings); });
  }
  if (under_search)
    readers.emplace_back("masks", [&](const Node& node) { read_masks(node, settings.masks); });
  return readers;
}

std::optional<InjectionSettings> read_injection(const Node& node, const SearchSettings& search) {
  InjectionSettings injection;
  Fields fields = injection_fields(injection, search);
  // One key sets the S/N of every kind.
  const auto snrs = std::ranges::stable_partition(
      fields, [](const Field& field) { return !std::string_view(field.name).ends_with("snr"); });
  Node::Readers readers = readers_of({fields.begin(), snrs.begin()});
  readers.emplace_back("snr", [&](const Node& value) {
    for (const Field& field : snrs) read_field(value, field);
  });
  node.keys(readers);
  return injection.per_hour > 0 ? std::optional(injection) : std::nullopt;
}

}  // namespace beamsift::config
