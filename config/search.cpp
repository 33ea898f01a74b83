// Reads the settings of the searches and of the test signals, through their field tables.

#include "config/sections.hpp"

#include "config/mask_file.hpp"
#include "pipeline/core/errors.hpp"
#include "pipeline/graph/search_kind.hpp"

namespace beamsift::config {
namespace {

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

void read_mask_files(const Node& node, std::vector<Mask>& masks) {
  for (const Node& item : node.one_or_more()) {
    const std::filesystem::path file = item.path();
    try {
      add_mask_file(file, masks);
    } catch (const UsageError& error) {
      item.refuse(error.what());
    }
  }
}

void read_section(const Node& node, const SettingGroup& group, SearchSettings& settings) {
  Node::Keys keys;
  for (const Field& field : group.fields) {
    keys.emplace_back(field.name, [&](const Node& value) {
      Node::Key(field).read(value);
      if (field.chooses_search) settings.requested.insert(group.name);
    });
  }
  node.keys(keys);
  if (const char* fault = group.kind != nullptr ? group.kind->fault_in(settings) : nullptr)
    node.refuse(fault);
}

}  // namespace

Node::Keys section_keys(SearchSettings& settings, bool under_search) {
  Node::Keys keys;
  for (const SettingGroup& group : setting_groups(settings)) {
    if (under_search == (group.kind != nullptr || group.name == "beams" || group.name == "part"))
      keys.emplace_back(group.name,
                        [group, &settings](const Node& node) { read_section(node, group, settings); });
  }
  if (!under_search) return keys;
  keys.emplace_back("masks", [&](const Node& node) { read_masks(node, settings.masks); });
  keys.emplace_back("mask_file", [&](const Node& node) { read_mask_files(node, settings.masks); });
  return keys;
}

bool read_injection(const Node& node, const SearchSettings& search, InjectionSettings& injection) {
  Fields fields = injection_fields(injection, search);
  // The one key `snr` sets the S/N of the test signals of every kind of search.
  const auto snrs = std::stable_partition(fields.begin(), fields.end(), [](const Field& field) {
    return !std::string_view(field.name).ends_with("snr");
  });
  Node::Keys keys(fields.begin(), snrs);
  keys.emplace_back("snr", [&](const Node& value) {
    for (const Field& field : std::span(snrs, fields.end())) Node::Key(field).read(value);
  });
  bool in_search = false;
  keys.emplace_back("search", &in_search);
  node.keys(keys);
  return in_search;
}

}  // namespace beamsift::config
