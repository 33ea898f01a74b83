// Reads the list `inputs`: watched folders, TCP, standard input and SPEAD.

#include <fmt/core.h>

#include <set>

#include "config/sections.hpp"
#include "pipeline/core/errors.hpp"

namespace beamsift::config {
namespace {

// Unless a comment says otherwise, the bounds in this file are judgements. They lie far beyond ordinary use,
// and are there to catch a slip before it becomes an endless wait or a huge allocation.
constexpr Bounds kWaitBounds{0, 86400};
constexpr Bounds kIdleBounds{0.01, 1e9};
constexpr Bounds kBeamSpectraBounds{1, 1 << 24};
constexpr Bounds kRightAscensionBounds{0, 360};
constexpr Bounds kDeclinationBounds{-90, 90};
// SPEAD-64-48 gives an item's value 48 bits and its id 15 bits. The ids under 7 are the protocol's own.
constexpr Bounds kWireValueBounds{0, 0xffffffffffff};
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

WatchSettings read_watch(const Node& node) {
  WatchSettings watch;
  node.keys({{"watch", [&](const Node& value) { watch.directory = value.path(); }},
             {"settle_s", &watch.settle_s, kWaitBounds},
             {"wait_s", &watch.wait_s, kWaitBounds}});
  return watch;
}

PipeSettings read_tcp(const Node& node) {
  PipeSettings pipe;
  node.keys({{"tcp", [&](const Node& value) { pipe.listen = value.address(); }},
             {"allow", subnets_into(pipe.allow)},
             {"max_connections", &pipe.max_connections, {1, 65536}},
             {"idle_s", &pipe.idle_s, kIdleBounds},
             {"wait_s", &pipe.wait_s, kWaitBounds},
             {"beam_spectra", &pipe.beam_spectra, kBeamSpectraBounds}});
  return pipe;
}

PipeSettings read_stdin(const Node& node) {
  PipeSettings pipe;
  if (node.is("stdin")) return pipe;
  const auto require_true = [](const Node& value) {
    if (!value.is_empty() && !value.boolean()) value.refuse("expected true");
  };
  node.keys({{"stdin", require_true},
             {"idle_s", &pipe.idle_s, kIdleBounds},
             {"beam_spectra", &pipe.beam_spectra, kBeamSpectraBounds}});
  return pipe;
}

void read_item_ids(const Node& node, SpeadLayout::Items& ids) {
  node.keys({{"timestamp", &ids.timestamp, kItemIdBounds},
             {"beam", &ids.beam, kItemIdBounds},
             {"channel", &ids.channel, kItemIdBounds},
             {"data", &ids.data, kItemIdBounds}});
  if (std::set{ids.timestamp, ids.beam, ids.channel, ids.data}.size() < 4)
    node.refuse("the four ids must differ");
}

// Refuses a layout whose keys contradict each other, or that is beyond the receiver's limits.
void require_sound(const Node& node, const SpeadLayout& layout) {
  constexpr Index kMostHeapsAtOnce = Index{1} << 22;
  constexpr Index kMostHeapBytes = 64 * kMebibyte;
  constexpr double kShortestHeapS = 1e-5;
  if (layout.channels % layout.heap.channels != 0) node.refuse("channels is not a multiple of heap_channels");
  if (layout.ra_deg.has_value() != layout.dec_deg.has_value())
    node.refuse("a pointing needs both ra_deg and dec_deg");
  if (!kWireValueBounds.hold(layout.first_channel + (layout.channels - 1) * layout.channel_step))
    node.refuse("the last channel's number does not fit an item of 48 bits");
  if (layout.heap_bytes() > kMostHeapBytes) node.refuse("a heap is past the limit of 64 MiB");
  if (layout.heaps_per_frame() > kMostHeapsAtOnce)
    node.refuse("past the limit of 2^22 heaps with one timestamp");
  if (layout.heap_s() < kShortestHeapS)
    node.refuse("timestamp_step over clock_hz is under the limit of 10 microseconds");
  try {
    validate(layout.header(0, 0));
  } catch (const InputError& error) {
    node.refuse(error.what());
  }
}

std::string read_interface(const Node& node) {
  std::string address = node.text();
  // An IPv6 address may end in %ZONE.
  if (address.find('/') != std::string::npos || !Subnet::parse(address.substr(0, address.find('%'))))
    node.refuse(
        fmt::format("'{}' is not an address; give the one that this machine has on that network", address));
  return address;
}

SpeadSettings read_spead(const Node& node) {
  // The kernel takes a socket's buffer size as an int and doubles it, so the size must stay under 2^30 bytes.
  constexpr Bounds kSocketKibBounds{16, (1 << 20) - 1};
  SpeadSettings spead;
  SpeadLayout& layout = spead.layout;
  const auto read_addresses = [&](const Node& value) {
    for (const Node& item : value.one_or_more()) spead.listen.push_back(item.address());
  };
  const auto read_sample_type = [&](const Node& value) {
    layout.sample_type = static_cast<SampleType>(value.position_in(kSampleTypeNames));
  };
  node.keys({
      {"spead", read_addresses},
      {"interface", [&](const Node& value) { spead.interface = read_interface(value); }},
      {"allow", subnets_into(spead.allow)},
      {"idle_s", &spead.idle_s, {0.01, 3600}},
      {"wait_s", &spead.wait_s, {0.05, 3600}},
      {"buffer_s", &spead.buffer_s, {0, 86400}},
      {"socket_kib", [&](const Node& value) { spead.socket_bytes = value.integer(kSocketKibBounds) << 10; }},
      {"items", [&](const Node& value) { read_item_ids(value, layout.items); }},
      {"sample", read_sample_type},
      {"beams", &layout.beams, {1, kMaxBeams}},
      {"first_beam", &layout.first_beam, kWireValueBounds},
      {"channels", &layout.channels, {1, kMaxChannels}},
      {"first_channel", &layout.first_channel, kWireValueBounds},
      {"channel_step", &layout.channel_step, {1, 1 << 24}},
      {"heap_channels", &layout.heap.channels, {1, 1 << 26}},
      {"heap_spectra", &layout.heap.spectra, {1, 1 << 20}},
      {"fch1", &layout.first_channel_mhz, {0, 1e9}},
      {"foff", &layout.channel_step_mhz, {-1e5, 1e5}},
      {"clock_hz", &layout.clock_hz, {1e-6, 1e15}},
      {"timestamp_step", &layout.timestamp_step, {1, kWireValueBounds.high}},
      {"epoch_mjd", &layout.epoch_mjd, {0, 1e6}},
      {"source", &layout.source},
      {"ra_deg", [&](const Node& value) { layout.ra_deg = value.number(kRightAscensionBounds); }},
      {"dec_deg", [&](const Node& value) { layout.dec_deg = value.number(kDeclinationBounds); }},
  });
  require_sound(node, layout);
  return spead;
}

}  // namespace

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
