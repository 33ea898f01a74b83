#include "pipeline/pulse/kind.hpp"

#include <fmt/core.h>

#include "pipeline/cutout/excerpt.hpp"
#include "pipeline/pulse/memory.hpp"
#include "pipeline/pulse/readings.hpp"

namespace beamsift {
namespace {

// A cut-out has this many of the pulse's widths on either side. That is room for the images of the classifier
// FETCH. They take 64 widths on either side, with the width rounded to a power of two, or all 128 after the
// pulse if its dispersion delay is short.
constexpr double kMarginWidths = 96;
// If the user names no search, data with narrower channels than this are not searched for pulses. The value
// is a judgement. It lies between SETI's channels of a few Hz and pulsar searches' of kHz or more.
constexpr double kNarrowestChannelHz = 100;
// The user is cautioned if the highest DM's delay is under this many spectra, since DM 0 may then fit any
// burst as well. This value is a judgement, not a measurement.
constexpr double kLeastTellingDelay = 4;

// The dispersion delay from the highest channel to the lowest.
double band_delay_s(const Header& header, double constant, double dm) {
  return dispersion_delay_s(constant, dm, rising_mhz(header, 0), highest_mhz(header));
}

// One observation's pulse search. Search states the contract of each function.
class PulseSearch final : public Search {
 public:
  PulseSearch(const PulseKind& pulse, PulsePlan plan)
      : Search(pulse, plan.settings.snr), kernels_(pulse.kernels), plan_(std::move(plan)) {}

  const Plan& plan() const override { return plan_; }
  MemoryPlan plan_memory(const BackendLimits& limits, const BufferSettings& settings,
                         Intake intake) const override {
    return beamsift::plan_memory(plan_, limits, settings, intake);
  }
  std::unique_ptr<Pass> start(const MemoryPlan& memory, Queues queues) const override {
    return start_pass(plan_, memory, queues, kernels_);
  }
  Range core(const MemoryPlan& memory, Index tile) const override {
    return GroupReading(plan_, memory, tile).last ? plan_.band() : Range{};
  }
  // A pulse is fitted once its own dispersion delay has passed, and may then wait as long again for a
  // brighter one. The other terms allow for a cut-out's margin, and for waits that end only with a chunk.
  // In files, a burst may be sighted several chunks late (memory.hpp).
  Index lookback() const override {
    const Index chunks = 4 + (plan_.header.spectra == kOpenEnded ? 1 : kMostLead);
    return std::llround(2 * plan_.max_fit_delay + kMarginWidths * plan_.max_width / 2) + chunks * plan_.chunk;
  }
  // From the start of its cut-out, as far as lookback() allows, until it reaches the lowest channel.
  Range surroundings(const Candidate& candidate) const override {
    const Header& header = plan_.header;
    const PulseValues& pulse = pulse_of(candidate);
    const double width = std::min(pulse.width_s / header.spectrum_s, plan_.max_width / 2);
    const double margin = kMarginWidths * std::max(width, 2.0);
    const double delay_s = band_delay_s(header, plan_.settings.dispersion_constant, std::max(pulse.dm, 0.0));
    return {floor_to_index(candidate.time_s / header.spectrum_s - margin),
            floor_to_index((candidate.time_s + delay_s) / header.spectrum_s) + 1};
  }

  std::optional<SignalModel> signal_model(const InjectionSettings& settings) const override {
    return beamsift::signal_model(plan_, settings.of<PulseInjection>());
  }
  std::unique_ptr<Reviewer> reviewer() const override { return sideband_check(plan_.header); }
  double expected_false_alarms(Index spectra) const override { return plan_.expected_false_alarms(spectra); }
  std::vector<Figure> figures(Index /*spectra*/) const override {
    return {{"span_spectra", Index{plan_.chunk}},
            {"max_width_s", plan_.max_width * plan_.header.spectrum_s},
            {"max_sweep_s", plan_.max_delay * plan_.header.spectrum_s},
            {"trials", std::ssize(plan_.sums.trials)}};
  }
  std::vector<std::string> describe(const MemoryPlan& memory) const override {
    const Header& header = plan_.header;
    const PulseSettings& settings = plan_.settings;
    std::vector<std::string> sentences{
        fmt::format(
            "pulse search of DM {} to {} at S/N {}; {} channels; delays to {:.4g} s, widths to {:.4g} s",
            settings.dm_min, settings.dm_max, settings.snr, header.channels,
            plan_.max_delay * header.spectrum_s, plan_.max_width * header.spectrum_s),
        fmt::format("{} trials of DM and sub-band on {} time resolution(s), {} RFI cleaning",
                    plan_.sums.trials.size(), plan_.level_count(), settings.clean ? "with" : "no"),
        fmt::format("blocks of {} spectra, {}", memory.buffer.stripe_spectra, memory_text(memory)),
    };
    if (memory.tiles > 1) {
      sentences.push_back(fmt::format(
          "its beams do not all fit the memory, so they are searched in {} groups, and read {} times",
          GroupReading(plan_, memory, 0).groups, memory.tiles));
    }
    return sentences;
  }
  std::vector<std::string> cautions() const override {
    if (plan_.max_delay >= kLeastTellingDelay || plan_.settings.dm_max <= plan_.settings.rfi_dm) return {};
    return {fmt::format("DM {} sweeps across its band in {:.2g} spectra, so bursts may pass for interference",
                        plan_.settings.dm_max, plan_.max_delay)};
  }

 private:
  KernelMakers<PulseKernels> kernels_;
  PulsePlan plan_;
};

}  // namespace

const char* PulseKind::fault_in(const SearchSettings& settings) const {
  const auto& pulse = settings.of<PulseSettings>();
  return pulse.dm_min > pulse.dm_max ? "dm_min is above dm_max" : nullptr;
}

SearchKind::Suitability PulseKind::suitability(const Header& header) const {
  if (header.channel_hz() < kNarrowestChannelHz) return {false, "its channels are narrower than 100 Hz"};
  if (header.channels > kMostPulseChannels)
    return {false, "it has more channels than the pulse search takes"};
  // This test uses the default DM limit, so that a user's narrow range does not turn the pulse search off.
  if (rising_mhz(header, 0) > 0 &&
      band_delay_s(header, kDispersionConstant, PulseSettings{}.dm_max) < header.spectrum_s)
    return {false, "DM 2000 crosses its band within one spectrum"};
  return {true, "its channels are 100 Hz or wider"};
}

std::shared_ptr<const Search> PulseKind::search(PulsePlan plan) const {
  return std::make_shared<PulseSearch>(*this, std::move(plan));
}

std::shared_ptr<const Search> PulseKind::plan(const Header& header, BeamField field,
                                              const SearchSettings& settings) const {
  return search({header, std::move(field), settings.of<PulseSettings>(), settings.masks});
}

Index PulseKind::lookahead(const Header& header, const SearchSettings& settings,
                           const BufferSettings& buffer) const {
  return PulsePlan::lookahead(header, settings.of<PulseSettings>()) + buffer.block_spectra;
}

double PulseKind::longest_signal_s(const Header& header, const SearchSettings& settings) const {
  const auto& pulse = settings.of<PulseSettings>();
  return band_delay_s(header, pulse.dispersion_constant, pulse.dm_max) + PulsePlan::widest_s(header, pulse);
}

// The cut-out is the pulse's track across the whole band, with noise before and after it. Spectra may be
// binned for as long as two bins still fit across the pulse.
Cut PulseKind::cutout_region(const Candidate& candidate, const Header& header,
                             const SearchSettings& settings) const {
  const double time = seconds_into(header, candidate.mjd) / header.spectrum_s;
  const double delay_s =
      dispersion_delay_s(settings.of<PulseSettings>().dispersion_constant, pulse_of(candidate).dm,
                         rising_mhz(header, 0), candidate.frequency_mhz);
  const double width = pulse_of(candidate).width_s / header.spectrum_s;
  const double margin = kMarginWidths * std::max(width, 2.0);
  const Range spectra{floor_to_index(time - margin),
                      floor_to_index(time + margin + std::max(margin, delay_s / header.spectrum_s)) + 1};
  return binned({spectra, {0, header.channels}}, width / 2, header);
}

}  // namespace beamsift
