// `beamsift plot --cadence`: draws each signal of a cadence, with one panel for each scan.

#include <spdlog/spdlog.h>

#include "app/commands/cadence.hpp"
#include "app/commands/plot.hpp"
#include "io/plots/plots.hpp"
#include "io/products/candidate_samples.hpp"
#include "pipeline/core/errors.hpp"

namespace beamsift::app {
namespace {

// The samples for one panel: that beam of the scan's input, which the result does not own, or else the
// cut-out of the logged tone. Returns null if there is neither.
std::shared_ptr<Source> source_for(const std::filesystem::path& directory, const Scan& scan,
                                   const ScanSamples& samples, const Reading& reading, Index beam) {
  for (Index input = 0; input < std::ssize(samples.beams); ++input) {
    if (scan.beam_of(input) == beam) return {std::shared_ptr<Source>(), samples.beams[input]};
  }
  return reading.tone != nullptr ? io::open_cutout(directory, reading.tone->id) : nullptr;
}

std::string plot_signal(const std::filesystem::path& directory, const JudgedCadence& cadence,
                        const FollowedSignal& signal, Judgement judgement) {
  const LoggedTone& strongest = *signal.strongest;
  std::vector<io::StackedScan> stacked;
  for (std::size_t i = 0; i < cadence.scans.size(); ++i) {
    const Scan& scan = cadence.scans[i];
    const Reading& reading = signal.readings[i];
    const std::optional<Index> beam = reading.seen() && reading.beam ? reading.beam : strongest.beam;
    std::shared_ptr<Source> source =
        source_for(directory, scan, cadence.samples[i], reading, beam.value_or(0));
    const std::string result =
        reading.state == Reading::State::not_measured
            ? fmt::format("not measured: {}", reading.why)
            : fmt::format("{}S/N {:.1f}", reading.seen() ? "" : "not seen: ", reading.snr);
    stacked.push_back(
        {fmt::format("{} {:.40}, {}", scan.on ? "ON" : "OFF", scan.header.source, result), std::move(source),
         reading.time_s / kDaySeconds, 1e-6 * reading.hz, reading.drift_hz_s,
         static_cast<double>(std::max<Index>(scan.window_spectra, 1)) * scan.header.spectrum_s});
  }
  return io::plot_cadence(fmt::format("S/N {:.1f}, {:.6f} MHz, drifting by {:+.4f} Hz/s", strongest.snr,
                                      1e-6 * strongest.middle_hz, strongest.drift_hz_s),
                          fmt::format("{}, id {}", describe(judgement), strongest.id), strongest.width_hz,
                          stacked);
}

}  // namespace

std::string plot_cadence_of(const Candidate& tone, CadenceOptions options) {
  options.rules.keep_rejected = true;
  options.observation = tone.observation;
  std::string png;
  for_each_cadence(
      {.backend = config::BackendChoice::cpu, .threads = 1}, options, [&](const JudgedCadence& cadence) {
        for (const FollowedSignal& signal : cadence.signals) {
          if (std::ranges::any_of(signal.members,
                                  [&](const auto& member) { return member.tone->id == tone.id; }))
            png = plot_signal(options.directory, cadence, signal,
                              judge_signal(cadence.scans, signal, options.rules));
        }
      });
  if (png.empty()) throw UsageError("it is no signal of a cadence's ON scan");
  return png;
}

int plot_cadences(const config::Config& config, const PlotOptions& options, CadenceOptions chosen) {
  chosen.directory = options.directory;
  chosen.rules.keep_rejected |= !options.ids.empty();
  std::set<std::string> unplotted(options.ids.begin(), options.ids.end());
  const int status = for_each_cadence(config, chosen, [&](const JudgedCadence& cadence) {
    Index wanted = 0;
    for (const FollowedSignal& signal : cadence.signals) {
      const Judgement judgement = judge_signal(cadence.scans, signal, chosen.rules);
      std::size_t named = 0;
      for (const FollowedSignal::Member& member : signal.members) named += unplotted.erase(member.tone->id);
      if (options.ids.empty() ? chosen.rules.lists(signal, judgement) && ++wanted <= options.top : named > 0)
        save_plot(options, "cadence-" + signal.strongest->id,
                  plot_signal(options.directory, cadence, signal, judgement));
    }
    if (options.ids.empty())
      spdlog::info("cadence {}: plotted {} of {} signal(s)", cadence.number, std::min(wanted, options.top),
                   wanted);
  });
  if (!unplotted.empty())
    throw UsageError(
        fmt::format("no signal of an ON scan has a candidate with the id '{}'", *unplotted.begin()));
  return status;
}

}  // namespace beamsift::app
