// The test pulses that are injected: how they are drawn, added to raw samples, and recognised in
// candidates.

#include <mutex>
#include <numeric>

#include <fmt/core.h>

#include "pipeline/injection/injected_signal.hpp"
#include "pipeline/pulse/fit/tracker.hpp"
#include "pipeline/pulse/kind.hpp"
#include "pipeline/pulse/signal/profile.hpp"
#include "pipeline/pulse/signal/scattering.hpp"

namespace beamsift {
namespace {

// The bins of the completeness table. They end above the highest DM that can be set.
constexpr auto kDmEdges = std::to_array<double>({0, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 1e4, 1e7});

// The longest scattering time that a test pulse gets, in seconds. Its best boxcar is about 1.3 scattering
// times wide, and its tail lasts several more, so a quarter of the widest boxcar keeps it within the search's
// limits.
double longest_scattering_s(const PulsePlan& plan) { return plan.max_width * plan.header.spectrum_s / 4; }

// Gives the pulse a band of whole channels, uniform in width and place, and a scattering time that is uniform
// in its logarithm, or in itself if its range starts at 0.
void draw_band_and_scattering(const PulsePlan& plan, const PulseInjection& settings, Dice dice,
                              DispersedPulse& pulse) {
  const Header& header = plan.header;
  const auto channels = static_cast<double>(header.channels);
  const double lit = std::max(1.0, std::round(channels * dice.uniform(settings.band_fraction)));
  const double lowest = std::floor((channels - lit + 1) * dice.share());
  pulse.low_mhz = rising_mhz(header, lowest - 0.5);
  pulse.high_mhz = rising_mhz(header, lowest + lit - 0.5);
  const Bounds times = settings.scattering_s;
  pulse.scattering_s =
      std::min(times.low > 0 ? dice.log_uniform(times) : dice.uniform(times),
               scattering_at(kScatteringMhz, longest_scattering_s(plan), rising_mhz(header, lowest)));
}

// Draws a pulse that starts at the turn's time: uniform in DM, and in the logarithms of S/N and width.
DispersedPulse draw_pulse(const PulsePlan& plan, const PulseInjection& settings, Turn& turn) {
  const Header& header = plan.header;
  // Short data are searched for narrower pulses than the settings allow.
  const double widest_s = std::min(settings.width_s.high, plan.max_width * header.spectrum_s);
  DispersedPulse pulse{
      .dm = turn.dice.uniform(settings.dm),
      .snr = turn.dice.log_uniform(settings.snr),
      .width_s = turn.dice.log_uniform({std::min(settings.width_s.low, widest_s), widest_s})};
  draw_band_and_scattering(plan, settings, turn.dice.at(0), pulse);
  const Range around = Profile(header, plan.dispersion, pulse).spectra();
  double start = turn.time;
  // If the end of the data is known, the times are compressed so that every pulse is over by then.
  if (header.spectra != kOpenEnded)
    start *= static_cast<double>(std::max<Index>(header.spectra - around.size() - 1, 0)) /
             static_cast<double>(header.spectra);
  pulse.time_s = (start - static_cast<double>(around.begin)) * header.spectrum_s;
  return pulse;
}

// A test pulse. It has its full S/N in those of its channels that are not masked. InjectedSignal
// states the contract of each function.
class InjectedPulse final : public InjectedSignal {
 public:
  InjectedPulse(const PulsePlan& plan, const DispersedPulse& pulse, Turn turn)
      : plan_(plan),
        profile_(plan.header, plan.dispersion, pulse),
        origin_(turn.origin),
        key_(turn.dice.bits()) {
    std::vector<bool> open(plan.header.channels, true);
    for (const Range& masked : plan.masked) std::fill_n(open.begin() + masked.begin, masked.size(), false);
    const Range lit = profile_.channels;
    unmasked_ = static_cast<double>(
        std::max<Index>(std::count(open.begin() + lit.begin, open.begin() + lit.end, true), 1));
    extent_ = {profile_.spectra(), plan.band()};
    injection_ = {.number = turn.number,
                  .beam = turn.beam,
                  .snr = pulse.snr,
                  .time_s = pulse.time_s,
                  .frequency_mhz = highest_mhz(plan.header),
                  .values = {{"dm", pulse.dm},
                             {"width_s", pulse.width_s},
                             {"band_low_mhz", pulse.low_mhz},
                             {"band_high_mhz", pulse.high_mhz},
                             {"scattering_s", pulse.scattering_s}},
                  .slant_edges = kDmEdges,
                  .text = fmt::format("DM {:.2f}, {:.3g} s wide", pulse.dm, pulse.width_s)};
  }

  // A channel's noise is measured within each chunk, so that the size of the blocks cannot change the result.
  void add_to(RawSamples& samples) override {
    // The noise is measured over up to this many spectra on either side of the pulse. Both sides together
    // give its standard deviation to 1 / sqrt(2 * 512) = 3%.
    constexpr Index kNoiseSpectra = 256;
    const Range read = samples.region().spectra;
    const double per_channel = fluence();
    double added = 0;
    std::vector<double> sigmas;
    for (Index channel = profile_.channels.begin; channel < profile_.channels.end; ++channel) {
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
    // A search of beams in groups reads the data several times.
    if (read.begin < counted_) return;
    counted_ = read.end;
    share_added_ += added / (per_channel * unmasked_);
  }

  // Sums the model of this pulse over the candidate's boxcar.
  Likeness compare(const Candidate& candidate) const override {
    const auto& found = candidate.as<PulseValues>();
    // A boxcar that holds less than this share of a channel's fluence touches only the far wing, and is not
    // on the pulse there. This value is a judgement, not a measurement.
    constexpr double kLeastFluenceHeld = 1e-3;
    const Header& header = plan_.header;
    const double time = candidate.time_s / header.spectrum_s;
    const double delay = plan_.dispersion.delay_of(found.dm);
    const double width = std::max(1.0, found.width_s / header.spectrum_s);
    // The search rounds a boxcar to whole samples in each channel, which may move it by half a sample.
    const double reach = width / 2 + 0.5;
    const Range spectra{std::llround(time + std::min(delay, 0.0) - reach) - 1,
                        std::llround(time + std::max(delay, 0.0) + reach) + 1};
    const auto edge = [&](double mhz) {
      return std::llround(header.reordered(header.channel_at(mhz)) + 0.5);
    };
    const Range channels = Range{edge(found.band_low_mhz), edge(found.band_high_mhz)}.within(plan_.band());
    const Range lit = channels.within(profile_.channels);
    if (!spectra.overlaps(extent_.spectra) || lit.empty()) return {};

    double total = 0;
    double channels_on = 0;
    for (Index channel = lit.begin; channel < lit.end; ++channel) {
      const double centre = time + delay * plan_.dispersion.share(channel);
      const double held = profile_.before(channel, centre + reach) - profile_.before(channel, centre - reach);
      total += held;
      channels_on += held > kLeastFluenceHeld ? 1 : 0;
    }
    const auto count = static_cast<double>(channels.size());
    const double snr = fluence() * total / std::sqrt(count * width);
    return {.snr = snr,
            .fit = snr / (injection_.snr * std::sqrt(static_cast<double>(lit.size()) / unmasked_)),
            .along = channels_on / count};
  }

 private:
  // The pulse's sum over time in each channel, in standard deviations of one sample. Computing it costs as
  // much as adding the pulse, so that is put off until the first use, which may be on any thread.
  double fluence() const {
    std::call_once(scaled_, [&] {
      fluence_ = injection_.snr / profile_.ideal_snr() *
                 std::sqrt(static_cast<double>(profile_.channels.size()) / unmasked_);
    });
    return fluence_;
  }

  const PulsePlan& plan_;
  Profile profile_;
  Index counted_ = 0;  // the spectra before this are in share_added_
  Index origin_;
  std::uint64_t key_;  // for RawSamples::raise()
  double unmasked_;    // the number of its channels that are not masked, and at least 1
  mutable std::once_flag scaled_;
  mutable double fluence_ = 0;
};

}  // namespace

SignalModel signal_model(const PulsePlan& plan, const PulseInjection& settings) {
  const double smear = plan.dispersion.delay_of(settings.dm.high) / static_cast<double>(plan.header.channels);
  const double tail_s =
      std::min(scattering_at(rising_mhz(plan.header, 0), settings.scattering_s.high, kScatteringMhz),
               longest_scattering_s(plan));
  return {.spectra_covered = (settings.width_s.high + tail_s) / plan.header.spectrum_s + smear + 1,
          // A seed may wait for enough noise to be measured against, and then a dispersion delay for a
          // stronger seed. Its candidate may wait another delay for other beams. Each wait ends only with a
          // chunk, and the eight chunks that allow for that are a judgement.
          .spectra_to_settle =
              std::llround(kWarmUpWidths * plan.max_width + 2 * plan.max_fit_delay) + 8 * Index{plan.chunk},
          .draw = [&plan, settings](Turn turn) {
            const DispersedPulse pulse = draw_pulse(plan, settings, turn);
            return std::make_unique<InjectedPulse>(plan, pulse, turn);
          }};
}

}  // namespace beamsift
