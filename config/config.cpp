#include "config/config.hpp"

#include <fmt/core.h>

#include "config/beams.hpp"
#include "config/injection.hpp"
#include "config/inputs.hpp"
#include "config/nats.hpp"
#include "config/products.hpp"
#include "io/sources/overruling.hpp"
#include "pipeline/core/errors.hpp"

namespace beamsift::config {
namespace {

constexpr Bounds kMebibyteBounds{1, 1 << 30};

std::optional<bool> optional_boolean(const Node& node) {
  return node.is_auto() ? std::nullopt : std::optional(node.boolean());
}

// Settings hold "auto" as zero.
Index optional_integer(const Node& node, Bounds bounds) { return node.is_auto() ? 0 : node.integer(bounds); }

// For the keys that choose a search, as --drift and --dm do.
Node::Reader choosing(bool& requested, Node::Reader read) {
  return [&requested, read = std::move(read)](const Node& value) {
    requested = true;
    read(value);
  };
}

template <class Enum, class Names>
Node::Reader into_choice(Enum& setting, const Names& names) {
  return [&](const Node& value) { setting = value.choice<Enum>({names.begin(), names.end()}); };
}

void read_drift(const Node& node, DriftSettings& drift, bool& requested) {
  node.keys({
      {"max_rate", choosing(requested, into(drift.max_rate_hz_s, kRateBounds))},
      {"snr", into(drift.snr, kSnrBounds)},
      {"window_s", into(drift.window_s, kWindowBounds)},
      {"max_width_channels", into(drift.max_width_channels, {2, 1024})},
      {"coarse_size", [&](const Node& value) { drift.coarse_size = optional_integer(value, kCoarseBounds); }},
      {"dc_spike", [&](const Node& value) { drift.dc_spike = optional_boolean(value); }},
      {"max_seeds", into(drift.max_seeds, {1, 1 << 24})},
  });
}

void read_pulse(const Node& node, PulseSettings& pulse, bool& requested) {
  node.keys({
      {"dm_min", choosing(requested, into(pulse.dm_min, kDmBounds))},
      {"dm_max", choosing(requested, into(pulse.dm_max, kDmBounds))},
      {"snr", into(pulse.snr, kSnrBounds)},
      {"max_width_s", into(pulse.max_width_s, kWidthBounds)},
      {"tolerance", into(pulse.tolerance, {0.005, 0.2})},
      {"dispersion_constant", into(pulse.dispersion_constant, {4000, 4300})},
      {"rfi_dm", into(pulse.rfi_dm, kDmBounds)},
      {"clean", [&](const Node& value) { pulse.clean = value.boolean(); }},
      {"max_seeds", into(pulse.max_seeds, {1, 1 << 20})},
  });
  if (pulse.dm_min > pulse.dm_max) node.refuse("dm_min is above dm_max");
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

void read_search(const Node& node, SearchSettings& search) {
  node.keys({
      {"drift", [&](const Node& value) { read_drift(value, search.drift, search.drift_requested); }},
      {"pulse", [&](const Node& value) { read_pulse(value, search.pulse, search.pulse_requested); }},
      {"beams", [&](const Node& value) { read_beams(value, search.beams); }},
      {"masks", [&](const Node& value) { read_masks(value, search.masks); }},
  });
}

void read_samples(const Node& node, SampleSettings& samples) {
  node.keys({
      {"signed", [&](const Node& value) { samples.is_signed = optional_boolean(value); }},
      {"intensity", into_choice(samples.intensity, kIntensityNames)},
      {"bit_order", into_choice(samples.bit_order, kBitOrderNames)},
      {"product_order", into_choice(samples.product_order, kProductOrderNames)},
  });
}

void read_header(const Node& node, HeaderSettings& header) {
  std::vector<std::pair<std::string, Node::Reader>> readers{
      {"sideband", into_choice(header.sideband, kSidebandNames)}};
  for (const HeaderKey& key : kHeaderKeys) {
    readers.emplace_back(key.name, [&](const Node& value) {
      if (!value.is_auto()) header.*key.member = value.number({key.low, key.high});
    });
  }
  node.keys(readers);
}

void read_buffer(const Node& node, BufferSettings& buffer) {
  node.keys({
      {"residency",
       [&](const Node& value) {
         buffer.residency = value.choice<ResidencyKind>({"explicit", "managed"});
       }},
      {"host_mib",
       [&](const Node& value) { buffer.host_bytes = optional_integer(value, kMebibyteBounds) * kMebibyte; }},
      {"device_mib",
       [&](const Node& value) {
         buffer.device_bytes = optional_integer(value, kMebibyteBounds) * kMebibyte;
       }},
      {"stream_mib",
       [&](const Node& value) {
         buffer.stream_bytes = optional_integer(value, kMebibyteBounds) * kMebibyte;
       }},
      {"block_spectra",
       [&](const Node& value) {
         buffer.block_spectra = optional_integer(value, {1, 1 << 26});
       }},
      {"tile_channels",
       [&](const Node& value) {
         buffer.tile_channels = optional_integer(value, {1024, 1 << 26});
       }},
  });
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
  Node::parse(path).keys({
      {"backend",
       [&](const Node& value) {
         config.backend = value.choice<BackendChoice>({"auto", "gpu", "cpu"});
       }},
      {"gpus", [&](const Node& value) { config.gpus = read_cards(value); }},
      {"threads", [&](const Node& value) { config.threads = optional_integer(value, kThreadBounds); }},
      {"output", [&](const Node& value) { read_output(value, config); }},
      {"triggers", [&](const Node& value) { config.products.triggers = read_triggers(value); }},
      {"search", [&](const Node& value) { read_search(value, config.search); }},
      {"samples", [&](const Node& value) { read_samples(value, config.search.samples); }},
      {"header", [&](const Node& value) { read_header(value, config.search.samples.header); }},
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
  if (injection) config.injection = read_injection(*injection, config.search);
  return config;
}

}  // namespace beamsift::config
