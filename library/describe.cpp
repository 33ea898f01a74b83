#include "library/describe.hpp"

#include <fmt/core.h>

namespace beamsift::app {
namespace {

using Lines = std::vector<std::string>;

std::string memory_text(const MemoryPlan& memory) {
  return fmt::format("in {} MiB of host memory{}", ceil_div(memory.host_bytes, kMebibyte),
                     memory.device_bytes > 0
                         ? fmt::format(" and {} MiB on the GPU", ceil_div(memory.device_bytes, kMebibyte))
                         : "");
}

Lines lines_of(const DriftPlan& plan, const MemoryPlan& memory) {
  const Header& header = plan.header;
  Lines lines{
      fmt::format(
          "drift search to ±{:.4g} Hz/s at S/N {}; {} channels of {:.4g} Hz; {} window(s) of {} spectra",
          plan.drift_hz_s(plan.max_rate), plan.settings.snr, header.channels, header.channel_hz(),
          header.spectra == kOpenEnded ? "overlapping" : std::to_string(plan.windows(header.spectra)),
          plan.tree.spectra),
      fmt::format("coarse channel size {} ({}), {} DC spike repair", plan.coarse.size, plan.coarse.rule,
                  plan.coarse.dc_spike ? "with" : "no"),
      fmt::format("{} tile(s) of {} channels, {}", memory.tiles,
                  std::min(memory.core_channels, header.channels), memory_text(memory)),
  };
  if (const Range own = header.reordered(plan.own); !plan.settings.shard.whole())
    lines.push_back(fmt::format("this shard has channels {} to {}", own.begin, own.end - 1));
  return lines;
}

Lines lines_of(const PulsePlan& plan, const MemoryPlan& memory) {
  const Header& header = plan.header;
  const PulseSettings& settings = plan.settings;
  return {
      fmt::format(
          "pulse search of DM {} to {} at S/N {}; {} channels; sweeps to {:.4g} s, widths to {:.4g} s",
          settings.dm_min, settings.dm_max, settings.snr, header.channels, plan.max_sweep * header.spectrum_s,
          plan.max_width * header.spectrum_s),
      fmt::format("{} trials of DM and sub-band on {} time resolution(s), {} RFI cleaning",
                  plan.rows.trials.size(), plan.rungs(), settings.clean ? "with" : "no"),
      fmt::format("blocks of {} spectra, {}", memory.buffer.stripe_spectra, memory_text(memory)),
  };
}

std::string field_text(const BeamField& field) {
  return fmt::format("{} beams, {}{}; {} coincidence; {}", field.count,
                     field.mapped()
                         ? fmt::format("with neighbours within {:.3g} degrees", field.neighbour_deg)
                         : "with no positions",
                     field.incoherent ? ", one of them incoherent" : "", field.measures ? "with" : "no",
                     field.cancels() ? fmt::format("cancelling from {} references", field.references.size())
                                     : "no cancelling");
}

Lines cautions_of(const DriftPlan& plan) {
  constexpr Index kSmallCoarseSize = 8192;
  if (plan.coarse.size >= kSmallCoarseSize || plan.coarse.size >= plan.header.channels) return {};
  return {
      "a steep roll-off cannot be followed in coarse channels this small; expect false lines and lost S/N at "
      "their edges"};
}

Lines cautions_of(const PulsePlan& plan) {
  if (plan.max_sweep >= 4 || plan.settings.dm_max <= plan.settings.rfi_dm) return {};
  return {fmt::format("DM {} sweeps across its band in {:.2g} spectra, so bursts may pass for interference",
                      plan.settings.dm_max, plan.max_sweep)};
}

}  // namespace

Lines describe(const Plan& plan, const MemoryPlan& memory) {
  return std::visit(
      [&](const auto& either) {
        Lines lines = lines_of(either, memory);
        if (either.beams > 1) lines.push_back(field_text(either.field));
        return lines;
      },
      plan);
}

Lines cautions(const Plan& plan) {
  return std::visit(
      [](const auto& either) {
        Lines lines = cautions_of(either);
        const Header& header = either.header;
        const bool endless = header.spectra == kOpenEnded;
        const double expected =
            either.expected_false_alarms() * (endless ? kDaySeconds / header.duration_s() : 1);
        if (expected >= 0.5) {
          lines.push_back(fmt::format("noise alone is expected to pass S/N {} about {:.0f} time(s){}",
                                      either.settings.snr, std::max(1.0, expected), endless ? " a day" : ""));
        }
        return lines;
      },
      plan);
}

}  // namespace beamsift::app
