#include "config/config.hpp"

#include <fmt/core.h>

#include "config/inputs.hpp"
#include "config/nats.hpp"
#include "config/products.hpp"
#include "config/search.hpp"
#include "pipeline/core/errors.hpp"

namespace beamsift::config {
namespace {

// Settings hold "auto" as zero.
Node::Reader into_mebibytes(Index& bytes) {
  return [&bytes](const Node& value) {
    bytes = value.is_auto() ? 0 : value.integer({1, kDiskBounds.high}) * kMebibyte;
  };
}

void read_buffer(const Node& node, BufferSettings& buffer) {
  static constexpr std::array kResidencies{"explicit", "managed"};
  Node::Readers readers =
      readers_of({{"residency", Choice(&buffer.residency, kResidencies)},
                  {"block_spectra", &buffer.block_spectra, "spectra", {1, 1 << 26}, "", 0},
                  {"tile_channels", &buffer.tile_channels, "channels", {1024, 1 << 26}, "", 0}});
  readers.insert(readers.end(), {{"host_mib", into_mebibytes(buffer.host_bytes)},
                                 {"device_mib", into_mebibytes(buffer.device_bytes)},
                                 {"stream_mib", into_mebibytes(buffer.stream_bytes)}});
  node.keys(readers);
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

Config load(const std::filesystem::path& path) {
  Config config;
  std::optional<Node> injection;  // read last, since it depends on the search
  Node::Readers readers = section_readers(config.search, false);
  readers.insert(
      readers.end(),
      {
          {"backend",
           [&](const Node& value) {
             config.backend = value.choice<BackendChoice>({"auto", "gpu", "cpu"});
           }},
          {"gpus", [&](const Node& value) { config.gpus = read_cards(value); }},
          {"threads",
           [&](const Node& value) { config.threads = value.is_auto() ? 0 : value.integer(kThreadBounds); }},
          {"output", [&](const Node& value) { read_output(value, config); }},
          {"triggers", [&](const Node& value) { config.products.triggers = read_triggers(value); }},
          {"search", [&](const Node& value) { value.keys(section_readers(config.search, true)); }},
          {"join", [&](const Node& value) { config.join = value.boolean(); }},
          {"buffer", [&](const Node& value) { read_buffer(value, config.buffer); }},
          {"inputs", [&](const Node& value) { config.inputs = read_inputs(value); }},
          {"http", [&](const Node& value) { config.http = read_address(value); }},
          {"http_hosts",
           [&](const Node& value) {
             for (const Node& name : value.one_or_more()) config.http_hosts.push_back(name.text());
           }},
          {"nats", [&](const Node& value) { config.nats = read_nats(value); }},
          {"injection", [&](const Node& value) { injection.emplace(value); }},
      });
  Node::parse(path).keys(readers);
  if (injection) config.injection = read_injection(*injection, config.search);
  return config;
}

}  // namespace beamsift::config
