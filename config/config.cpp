#include "config/config.hpp"

#include <fmt/core.h>

#include "config/sections.hpp"
#include "pipeline/core/errors.hpp"
#include "pipeline/graph/search_kind.hpp"

namespace beamsift::config {
namespace {

// For a Key whose member holds `auto` as 0.
constexpr Index kAutoIsZero = 0;

void read_buffer(const Node& node, BufferSettings& buffer) {
  static constexpr std::array kResidencies{"explicit", "managed"};
  node.keys({{"residency", Choice(&buffer.residency, kResidencies)},
             {"block_spectra", &buffer.block_spectra, {1, 1 << 26}, kAutoIsZero},
             {"tile_channels", &buffer.tile_channels, {1024, 1 << 26}, kAutoIsZero},
             {"host_mib", [&](const Node& value) { buffer.host_bytes = value.memory_bytes(); }},
             {"device_mib", [&](const Node& value) { buffer.device_bytes = value.memory_bytes(); }},
             {"stream_mib", [&](const Node& value) { buffer.stream_bytes = value.memory_bytes(); }}});
}

std::vector<int> read_cards(const Node& node) {
  std::vector<int> cards;
  if (node.is("all")) return cards;
  for (const Node& card : node.one_or_more()) cards.push_back(static_cast<int>(card.integer(kCardBounds)));
  if (cards.size() > kMostWorkers) node.refuse("past the limit of " + std::to_string(kMostWorkers));
  return cards;
}

}  // namespace

std::filesystem::path expand_home(const std::string& path) {
  const char* home = std::getenv("HOME");
  if ((path == "~" || path.starts_with("~/")) && home != nullptr) return home + path.substr(1);
  if (path.starts_with('~') || path.starts_with('$') || path.find("/$") != std::string::npos)
    throw UsageError(fmt::format("'{}' needs a shell to expand it; write the path out", path));
  return path;
}

// The section `injection` depends on the search, so it is left in `injection` to be read last.
static Config load_all_but(std::optional<Node>& injection, const std::filesystem::path& path) {
  Config config;
  Node::Keys keys = section_keys(config.search, false);
  const auto read_hosts = [&](const Node& value) {
    for (const Node& name : value.one_or_more()) config.http_hosts.push_back(name.text());
  };
  keys.insert(keys.end(),
              {{"backend", Choice(&config.backend, kBackendNames)},
               {"gpus", [&](const Node& value) { config.gpus = read_cards(value); }},
               {"threads", &config.threads, kThreadBounds, kAutoIsZero},
               {"output", [&](const Node& value) { read_output(value, config); }},
               {"triggers", [&](const Node& value) { config.products.triggers = read_triggers(value); }},
               {"search", [&](const Node& value) { value.keys(section_keys(config.search, true)); }},
               {"join", &config.join},
               {"buffer", [&](const Node& value) { read_buffer(value, config.buffer); }},
               {"inputs", [&](const Node& value) { config.inputs = read_inputs(value); }},
               {"http", [&](const Node& value) { config.http = value.address(); }},
               {"http_hosts", read_hosts},
               {"allow_labels", &config.allow_labels},
               {"nats", [&](const Node& value) { config.nats = read_nats(value); }},
               {"injection", [&](const Node& value) { injection.emplace(value); }}});
  std::ranges::move(annotation_keys(config.search.annotations), std::back_inserter(keys));
  Node::parse(path).keys(keys);
  return config;
}

Config load(const std::filesystem::path& path) {
  std::optional<Node> section;
  Config config = load_all_but(section, path);
  if (!section) return config;
  config.inject_in_search = read_injection(*section, config.search, config.injection.emplace());
  if (config.injection->per_hour == 0) config.injection.reset();
  return config;
}

InjectionSettings load_search_injection(const std::filesystem::path& path, const SearchSettings& search) {
  InjectionSettings injection;
  injection.realistic = true;
  injection_fields(injection, search);
  std::optional<Node> section;
  if (!path.empty()) load_all_but(section, path);
  if (section) read_injection(*section, search, injection);
  return injection;
}

}  // namespace beamsift::config
