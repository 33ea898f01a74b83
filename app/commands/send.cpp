#include <spdlog/spdlog.h>

#include "io/net/tcp_sender.hpp"
#include "io/spead/sender.hpp"
#include "library/inputs.hpp"
#include "library/machine.hpp"
#include "pipeline/core/errors.hpp"

namespace beamsift::app {
namespace {

// Returns the configured SPEAD input that listens on `address`, or else the only SPEAD input, or null if
// there is none.
const SpeadSettings* spead_input(const config::Config& config, const Address& address) {
  std::vector<const SpeadSettings*> inputs;
  for (const InputSettings& input : config.inputs) {
    const auto* spead = std::get_if<SpeadSettings>(&input);
    if (spead == nullptr) continue;
    if (std::ranges::count(spead->listen, address.text(), &Address::text) > 0) return spead;
    inputs.push_back(spead);
  }
  if (inputs.size() > 1)
    throw UsageError("none of the configuration's SPEAD inputs listens on " + address.text());
  return inputs.empty() ? nullptr : inputs.front();
}

// Chooses a layout that suits the data, and logs the configuration that the receiver needs for it.
SpeadSettings suggest_input(const Header& header, Index beams, const Address& address) {
  const SpeadLayout layout = io::layout_for(header, beams);
  spdlog::info(
      "the receiver needs the input {{spead: '{}', beams: {}, channels: {}, heap_channels: {}, heap_spectra: "
      "{}, sample: {}, fch1: {}, foff: {}, clock_hz: {}, epoch_mjd: {}{}}}",
      address.text(), beams, layout.channels, layout.heap.channels, layout.heap.spectra,
      kSampleTypeNames.at(static_cast<std::size_t>(layout.sample_type)), layout.first_channel_mhz,
      layout.channel_step_mhz, layout.clock_hz, header.start_mjd,
      layout.ra_deg ? fmt::format(", ra_deg: {}, dec_deg: {}", *layout.ra_deg, *layout.dec_deg) : "");
  return {.layout = layout};
}

void send_observation(const config::Config& config, const Inputs& inputs, const SendOptions& options,
                      ThreadPool& pool) {
  const Header header = inputs.joint_header();
  const std::vector<Source*> beams = inputs.sources();
  io::Replay replay(beams, options.speed.value_or(options.spead ? 1 : INFINITY), options.repeats, pool);
  if (options.spead) {
    const SpeadSettings* configured = spead_input(config, options.address);
    const SpeadSettings input =
        configured != nullptr ? *configured : suggest_input(header, replay.beams(), options.address);
    io::send_spead(replay, input.layout, options.address, input.interface);
  } else {
    io::send_tcp(replay, options.address);
  }
  if (replay.damaged()) throw InputError("it is damaged; the rest was sent, with zeros in any gap");
  spdlog::info("{}: sent {} spectra", inputs.name(), header.spectra * options.repeats);
}

}  // namespace

int send(const config::Config& config, const Paths& files, Grouping grouping, const SendOptions& options) {
  ThreadPool pool(thread_count(config.threads));
  int status = kDone;
  const bool join_unasked = grouping == Grouping::separate && config.join;
  for (const Paths& group :
       join_unasked ? continuing_runs(files, config.search.samples) : observations_in(files, grouping)) {
    const Inputs inputs(group, config.search.samples,
                        join_unasked && group.size() > 1 ? Grouping::consecutive : grouping);
    std::vector<std::string> errors = inputs.errors();
    try {
      if (errors.empty()) send_observation(config, inputs, options, pool);
    } catch (const InputError& error) {
      errors.push_back(fmt::format("{}: {}", inputs.name(), error.what()));
    }
    for (const std::string& error : errors) spdlog::error("{}", error);
    if (!errors.empty()) status = kFailed;
  }
  return status;
}

}  // namespace beamsift::app
