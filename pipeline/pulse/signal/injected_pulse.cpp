#include <mutex>
#include <numeric>

#include <fmt/core.h>

#include "pipeline/injection/injected_signal.hpp"
#include "pipeline/pulse/fit/tracker.hpp"
#include "pipeline/pulse/kind.hpp"
#include "pipeline/pulse/signal/profile.hpp"

namespace beamsift {
namespace {

// The bins of the completeness table. They end above the highest DM that can be set.
constexpr auto kDmEdges = std::to_array<double>({0, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 1e4, 1e7});

DispersedPulse draw_pulse(const PulsePlan& plan, const PulseInjection& settings, Turn& turn) {
  const Header& header = plan.header;
  // Short data are searched for narrower pulses than the settings allow.
  const double widest_s = std::min(settings.width_s.high, plan.max_width * header.spectrum_s);
  DispersedPulse pulse{
      .dm = turn.dice.uniform(settings.dm),
      .snr = turn.dice.log_uniform(settings.snr),
      .width_s = turn.dice.log_uniform({std::min(settings.width_s.low, widest_s), widest_s})};
  const Range around = Profile(header, plan.dispersion, pulse).spectra();
  double start = turn.time;
  // Where the end is known, the turns are drawn in so that each delay is over by then.
  if (header.spectra != kOpenEnded)
    start *= static_cast<double>(std::max<Index>(header.spectra - around.size() - 1, 0)) /
             static_cast<double>(header.spectra);
  pulse.time_s = (start - static_cast<double>(around.begin)) * header.spectrum_s;
  return pulse;
}

// It fills the band, and has its S/N in the channels that are not masked.
class InjectedPulse final : public InjectedSignal {
 public:
  InjectedPulse(const PulsePlan& plan, const DispersedPulse& pulse, Turn turn)
      : plan_(plan),
        profile_(plan.header, plan.dispersion, pulse),
        origin_(turn.origin),
        key_(turn.dice.bits()) {
    std::vector<bool> open(plan.header.channels, true);
    for (const Range& masked : plan.masked) std::fill_n(open.begin() + masked.begin, masked.size(), false);
    unmasked_ = static_cast<double>(std::max<Index>(std::count(open.begin(), open.end(), true), 1));
    extent_ = {profile_.spectra(), plan.band()};
    injection_ = {.number = turn.number,
                  .beam = turn.beam,
                  .snr = pulse.snr,
                  .time_s = pulse.time_s,
                  .frequency_mhz = highest_mhz(plan.header),
                  .values = {{"dm", pulse.dm}, {"width_s", pulse.width_s}},
                  .slant_edges = kDmEdges,
                  .text = fmt::format("DM {:.2f}, {:.3g} s wide", pulse.dm, pulse.width_s)};
  }

  // Noise is measured within a chunk, so that the size of the blocks cannot matter.
  void add_to(RawSamples& samples) override {
    constexpr Index kNoiseSpectra = 256;  // on each side
    const Range read = samples.region().spectra;
    const double per_channel = fluence();
    double added = 0;
    std::vector<double> sigmas;
    for (Index channel = 0; channel < plan_.header.channels; ++channel) {
      const Range touched = profile_.spectra(channel).within(read);
      if (touched.empty()) continue;
      const Index column = plan_.header.reordered(Range{channel, channel + 1}).begin;
      const Range chunks = touched.shifted(-origin_).blocks(plan_.chunk);
      for (Index index = chunks.begin; index < chunks.end; ++index) {
        const Range chunk = Range{index, index + 1}.scaled(plan_.chunk).shifted(origin_).within(read);
        const Range lit = touched.within(chunk);
        sigmas.clear();
        profile_.spread(channel, lit, [&](Index, double share) { sigmas.push_back(share * per_channel); });
        samples.raise({RawSamples::Strip::Axis::time, column, lit.widened(kNoiseSpectra).within(chunk)},
                      lit.begin, sigmas, key_);
        added += std::reduce(sigmas.begin(), sigmas.end());
      }
    }
    share_added_ += added / (per_channel * unmasked_);
  }

  Likeness compare(const Candidate& candidate) const override {
    const auto& found = candidate.as<PulseValues>();
    // Less than this of a channel's fluence is the far wing, which no candidate can be made of.
    constexpr double kLeastFluenceHeld = 1e-3;
    const Header& header = plan_.header;
    const double time = candidate.time_s / header.spectrum_s;
    const double delay = plan_.dispersion.delay_of(found.dm);
    const double width = std::max(1.0, found.width_s / header.spectrum_s);
    // The search's box is whole samples in each channel.
    const double rper_channel = width / 2 + 0.5;
    const Range spectra{std::llround(time + std::min(delay, 0.0) - rper_channel) - 1,
                        std::llround(time + std::max(delay, 0.0) + rper_channel) + 1};
    const auto edge = [&](double mhz) {
      return std::llround(header.reordered(header.channel_at(mhz)) + 0.5);
    };
    const Range channels = Range{edge(found.band_low_mhz), edge(found.band_high_mhz)}.within(plan_.band());
    if (!spectra.overlaps(extent_.spectra) || channels.empty()) return {};

    double total = 0;
    double channels_on = 0;
    for (Index channel = channels.begin; channel < channels.end; ++channel) {
      const double centre = time + delay * plan_.dispersion.share(channel);
      const double held =
          profile_.before(channel, centre + rper_channel) - profile_.before(channel, centre - rper_channel);
      total += held;
      channels_on += held > kLeastFluenceHeld ? 1 : 0;
    }
    const auto count = static_cast<double>(channels.size());
    const double snr = fluence() * total / std::sqrt(count * width);
    return {.snr = snr,
            .fit = snr / (injection_.snr * std::sqrt(count / unmasked_)),
            .along = channels_on / count};
  }

 private:
  // The pulse's sum over time in each channel, in standard deviations of one sample. Computing it costs as
  // much as adding the pulse, so that is put off until the first use, which may be on any thread.
  double fluence() const {
    std::call_once(scaled_, [&] {
      fluence_ = injection_.snr / profile_.ideal_snr() *
                 std::sqrt(static_cast<double>(plan_.header.channels) / unmasked_);
    });
    return fluence_;
  }

  const PulsePlan& plan_;
  Profile profile_;
  Index origin_;
  std::uint64_t key_;  // for RawSamples::raise()
  double unmasked_;    // the number of channels that are not masked, and at least 1
  mutable std::once_flag scaled_;
  mutable double fluence_ = 0;
};

}  // namespace

SignalModel signal_model(const PulsePlan& plan, const PulseInjection& settings) {
  const double smear = plan.dispersion.delay_of(settings.dm.high) / static_cast<double>(plan.header.channels);
  return {.spectra_covered = settings.width_s.high / plan.header.spectrum_s + smear + 1,
          // A seed may wait for enough noise to be measured against, and a delay for a stronger seed. Its
          // candidate may then wait a delay for other beams. Each of these ends with a chunk.
          .spectra_to_settle =
              std::llround(kWarmUpWidths * plan.max_width + 2 * plan.max_fit_delay) + 8 * Index{plan.chunk},
          .draw = [&plan, settings](Turn turn) {
            const DispersedPulse pulse = draw_pulse(plan, settings, turn);
            return std::make_unique<InjectedPulse>(plan, pulse, turn);
          }};
}

}  // namespace beamsift
