#include "config/inputs.hpp"

#include <fmt/core.h>

#include <set>

#include "pipeline/core/errors.hpp"

namespace beamsift::config {
namespace {

constexpr Bounds kWaitBounds{0, 86400};
constexpr Bounds kIdleBounds{0.01, 1e9};
constexpr Bounds kWireValueBounds{0, 0xffffffffffff};
// The ids below are SPEAD's own.
constexpr Bounds kItemIdBounds{7, 0x7fff};

Node::Reader subnets_into(std::vector<Subnet>& subnets) {
  return [&subnets](const Node& node) {
    for (const Node& item : node.one_or_more()) {
      const std::optional<Subnet> subnet = Subnet::parse(item.text());
      if (!subnet) item.refuse(fmt::format("'{}' is not an address, or ADDRESS/BITS", item.text()));
      subnets.push_back(*subnet);
    }
  };
}

Node::Reader number_or_auto_into(std::optional<double>& number, Bounds bounds) {
  return [&number, bounds](const Node& node) {
    if (!node.is_auto()) number = node.number(bounds);
  };
}

WatchSettings read_watch(const Node& node) {
  WatchSettings watch;
  node.keys({{"watch", [&](const Node& value) { watch.directory = value.path(); }},
             {"settle_s", into(watch.settle_s, kWaitBounds)},
             {"wait_s", into(watch.wait_s, kWaitBounds)}});
  return watch;
}

PipeSettings read_tcp(const Node& node) {
  PipeSettings pipe;
  node.keys({{"tcp", [&](const Node& value) { pipe.listen = read_address(value); }},
             {"allow", subnets_into(pipe.allow)},
             {"max_connections", into(pipe.max_connections, {1, 65536})},
             {"idle_s", number_or_auto_into(pipe.idle_s, kIdleBounds)},
             {"wait_s", number_or_auto_into(pipe.wait_s, kWaitBounds)},
             {"beam_spectra", into(pipe.beam_spectra, {1, 1 << 24})}});
  return pipe;
}

PipeSettings read_stdin(const Node& node) {
  PipeSettings pipe;
  if (node.is("stdin")) return pipe;
  node.keys({{"stdin",
              [](const Node& value) {
                if (!value.is_empty() && !value.boolean()) value.refuse("expected true");
              }},
             {"idle_s", number_or_auto_into(pipe.idle_s, kIdleBounds)},
             {"beam_spectra", into(pipe.beam_spectra, {1, 1 << 24})}});
  return pipe;
}

void read_item_ids(const Node& node, SpeadLayout::Items& ids) {
  node.keys({{"timestamp", into(ids.timestamp, kItemIdBounds)},
             {"beam", into(ids.beam, kItemIdBounds)},
             {"channel", into(ids.channel, kItemIdBounds)},
             {"data", into(ids.data, kItemIdBounds)}});
  if (std::set{ids.timestamp, ids.beam, ids.channel, ids.data}.size() < 4)
    node.refuse("the four ids must differ");
}

void require_sound(const Node& node, const SpeadLayout& layout) {
  constexpr Index kMostHeapsAtOnce = Index{1} << 22;
  if (layout.channels % layout.heap.channels != 0) node.refuse("channels is not a multiple of heap_channels");
  if (layout.ra_deg.has_value() != layout.dec_deg.has_value())
    node.refuse("a pointing needs both ra_deg and dec_deg");
  if (!kWireValueBounds.hold(layout.first_channel + (layout.channels - 1) * layout.channel_step))
    node.refuse("the last channel's number does not fit an item of 48 bits");
  if (layout.heap_bytes() > 64 * kMebibyte) node.refuse("a heap is past the limit of 64 MiB");
  if (layout.heaps_per_frame() > kMostHeapsAtOnce)
    node.refuse("past the limit of 2^22 heaps with one timestamp");
  if (layout.heap_s() < 1e-5)
    node.refuse("timestamp_step over clock_hz is under the limit of 10 microseconds");
  try {
    validate(layout.header(0, 0));
  } catch (const InputError& error) {
    node.refuse(error.what());
  }
}

SpeadSettings read_spead(const Node& node) {
  SpeadSettings spead;
  SpeadLayout& layout = spead.layout;
  node.keys({
      {"spead",
       [&](const Node& value) {
         std::ranges::transform(value.one_or_more(), std::back_inserter(spead.listen), read_address);
       }},
      {"interface",
       [&](const Node& value) {
         spead.interface = value.text();
         // An IPv6 address may end in %ZONE.
         if (spead.interface.find('/') != std::string::npos ||
             !Subnet::parse(spead.interface.substr(0, spead.interface.find('%'))))
           value.refuse(
               fmt::format("'{}' is not an address; give the one that this machine has on that network",
                           spead.interface));
       }},
      {"allow", subnets_into(spead.allow)},
      {"idle_s", number_or_auto_into(spead.idle_s, {0.01, 3600})},
      {"wait_s", into(spead.wait_s, {0.05, 3600})},
      {"buffer_s", number_or_auto_into(spead.buffer_s, {0, 86400})},
      {"socket_kib",
       [&](const Node& value) {
         spead.socket_bytes = value.integer({16, (1 << 20) - 1}) << 10;
       }},
      {"items", [&](const Node& value) { read_item_ids(value, layout.items); }},
      {"sample",
       [&](const Node& value) {
         layout.sample_type = value.choice<SampleType>({kSampleTypeNames.begin(), kSampleTypeNames.end()});
       }},
      {"beams", into(layout.beams, {1, kMaxBeams})},
      {"first_beam", into(layout.first_beam, kWireValueBounds)},
      {"channels", into(layout.channels, {1, kMaxChannels})},
      {"first_channel", into(layout.first_channel, kWireValueBounds)},
      {"channel_step", into(layout.channel_step, {1, 1 << 24})},
      {"heap_channels", into(layout.heap.channels, {1, 1 << 26})},
      {"heap_spectra", into(layout.heap.spectra, {1, 1 << 20})},
      {"fch1", into(layout.first_channel_mhz, {0, 1e9})},
      {"foff", into(layout.channel_step_mhz, {-1e5, 1e5})},
      {"clock_hz", into(layout.clock_hz, {1e-6, 1e15})},
      {"timestamp_step", into(layout.timestamp_step, {1, kWireValueBounds.high})},
      {"epoch_mjd", number_or_auto_into(layout.epoch_mjd, {0, 1e6})},
      {"source", [&](const Node& value) { layout.source = value.text(); }},
      {"ra_deg",
       [&](const Node& value) {
         layout.ra_deg = value.number({0, 360});
       }},
      {"dec_deg",
       [&](const Node& value) {
         layout.dec_deg = value.number({-90, 90});
       }},
  });
  require_sound(node, layout);
  return spead;
}

}  // namespace

Address read_address(const Node& node) {
  const std::optional<Address> address = Address::parse(node.text());
  if (!address) node.refuse(fmt::format("'{}' is not HOST:PORT, such as 127.0.0.1:7100", node.text()));
  return *address;
}

std::vector<InputSettings> read_inputs(const Node& node) {
  std::vector<InputSettings> inputs;
  bool reads_stdin = false;
  for (const Node& item : node.items()) {
    const std::string kind = item.is("stdin") ? "stdin" : item.one_key_of({"watch", "tcp", "spead", "stdin"});
    if (kind == "watch") inputs.emplace_back(read_watch(item));
    if (kind == "tcp") inputs.emplace_back(read_tcp(item));
    if (kind == "spead") inputs.emplace_back(read_spead(item));
    if (kind == "stdin") inputs.emplace_back(read_stdin(item));
    if (kind == "stdin" && std::exchange(reads_stdin, true)) item.refuse("stdin is given twice");
  }
  return inputs;
}

}  // namespace beamsift::config
