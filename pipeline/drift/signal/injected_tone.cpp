// The test signals that the daemon injects into a drift search: how a tone is drawn, added to raw samples,
// and recognised among the candidates.

#include <numeric>

#include <fmt/core.h>

#include "pipeline/drift/kind.hpp"
#include "pipeline/drift/signal/scene.hpp"
#include "pipeline/injection/injected_signal.hpp"

namespace beamsift {
namespace {

// The bins of the completeness table, in Hz/s. They end above the highest drift that can be set.
constexpr auto kDriftEdges =
    std::to_array<double>({0, 0.01, 0.03, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 1000, 1e7});

// In channels per spectrum: the least of the injection's limit, the search's limit, and the rate at which a
// track crosses half of the band in a window.
double fastest_injected_rate(const DriftPlan& plan, const ToneInjection& settings) {
  return std::min({settings.drift_hz_s.high / plan.drift_hz_s(1), static_cast<double>(plan.max_rate),
                   0.5 * static_cast<double>(plan.header.channels) / plan.tree.spectra});
}

// A tone that is on for exactly one of the search's windows. InjectedSignal states the contract of each
// override.
class InjectedTone final : public InjectedSignal {
 public:
  InjectedTone(const DriftPlan& plan, const ToneInjection& settings, Turn turn)
      : header_(plan.header), key_(turn.dice.bits()) {
    // The tone takes the window whose second half holds the turn's time. So data that reach that time hold
    // nearly all of the tone.
    const Index hops = static_cast<Index>(turn.time - static_cast<double>(turn.origin)) / plan.hop;
    const Range spectra = plan.window(std::max<Index>(hops - 1, 0), header_.spectra).shifted(turn.origin);

    const double fastest = fastest_injected_rate(plan, settings);
    const double speed =
        turn.dice.uniform({std::min(settings.drift_hz_s.low / plan.drift_hz_s(1), fastest), fastest});
    const double rate = turn.dice.share() < 0.5 ? -speed : speed;
    const double reach = 1 + speed * plan.tree.spectra / 2;
    const double middle = std::lerp(reach, static_cast<double>(header_.channels - 1) - reach, turn.place);
    tone_ = {header_.frequency_mhz(header_.reordered(middle - rate * (plan.tree.spectra - 1) / 2)),
             plan.drift_hz_s(rate), turn.dice.log_uniform(settings.snr)};
    extent_ = {spectra,
               header_.reordered(Range{std::llround(middle - reach), std::llround(middle + reach) + 1})};
    injection_ = {
        .number = turn.number,
        .beam = turn.beam,
        .snr = tone_.snr,
        .time_s = (static_cast<double>(spectra.begin) + 0.5) * header_.spectrum_s,
        .frequency_mhz = tone_.frequency_mhz,
        .values = {{"drift_hz_s", tone_.drift_hz_s}, {"duration_s", plan.tree.spectra * header_.spectrum_s}},
        .slant_edges = kDriftEdges,
        .text = fmt::format("{:.7f} MHz, {:+.4f} Hz/s", tone_.frequency_mhz, tone_.drift_hz_s)};
    power_ = tone_power(header_, tone_, spectra.size());
  }

  // The search calibrates each spectrum on its own, so the tone is scaled to each spectrum's own noise.
  void add_to(RawSamples& samples) override {
    // The noise is measured in this many channels on each side of the tone. More would measure it better, but
    // take in more of the bandpass's slope. The number is a judgement.
    constexpr Index kNoiseChannels = 128;
    const Region& read = samples.region();
    const Range spectra = extent_.spectra.within(read.spectra);
    squares_added_.resize(extent_.spectra.size());
    std::vector<double> sigmas;
    for (Index spectrum = spectra.begin; spectrum < spectra.end; ++spectrum) {
      const Index row = spectrum - extent_.spectra.begin;
      Index end = 0;
      sigmas.clear();
      spread(header_, tone_, row, [&](Index channel, double share) {
        if (!read.channels.contains(channel)) return;
        sigmas.push_back(share * power_);
        end = channel + 1;
      });
      if (sigmas.empty()) continue;
      const Range lit{end - std::ssize(sigmas), end};
      samples.raise(
          {RawSamples::Strip::Axis::frequency, spectrum, lit.widened(kNoiseChannels).within(read.channels)},
          lit.begin, sigmas, key_);
      // Tiles and windows overlap, so a spectrum is read several times, and not always all of the tone's
      // part.
      squares_added_[row] = std::max(squares_added_[row],
                                     std::inner_product(sigmas.begin(), sigmas.end(), sigmas.begin(), 0.0));
    }
    share_added_ = std::reduce(squares_added_.begin(), squares_added_.end()) / (tone_.snr * tone_.snr);
  }

  // Correlates the candidate's box with the tone, over the spectra that they share.
  Likeness compare(const Candidate& candidate) const override {
    const auto& found = candidate.as<ToneValues>();
    const Range measured{std::llround(found.on_s.low / header_.spectrum_s),
                         std::llround(found.on_s.high / header_.spectrum_s)};
    const Range shared = measured.within(extent_.spectra);
    const double half_width = found.width_hz / header_.channel_hz() / 2;
    const auto weight = [&](double centre, Index channel) {
      const double x = static_cast<double>(channel) - centre;
      return std::max(0.0, std::min(x + 0.5, half_width) - std::max(x - 0.5, -half_width));
    };
    const auto centre_at = [&](Index spectrum) {
      const double since_s = (static_cast<double>(spectrum) + 0.5) * header_.spectrum_s - candidate.time_s;
      return header_.channel_at(candidate.frequency_mhz + 1e-6 * found.drift_hz_s * since_s);
    };
    const auto distance_at = [&](Index spectrum) {
      const double since_s = static_cast<double>(spectrum - extent_.spectra.begin) * header_.spectrum_s;
      return centre_at(spectrum) -
             header_.channel_at(tone_.frequency_mhz + 1e-6 * tone_.drift_hz_s * since_s);
    };
    // Nearly all candidates stay far to one side of the tone, and need no sum.
    const double touch =
        half_width + std::abs(tone_.drift_hz_s) * header_.spectrum_s / header_.channel_hz() + 2;
    const auto [nearest, farthest] = std::minmax({distance_at(shared.begin), distance_at(shared.end - 1)});
    if (shared.empty() || nearest > touch || farthest < -touch) return {};

    double product = 0;
    double signal_squares = 0;
    double box_squares = 0;
    double rows_on = 0;
    for (Index spectrum = shared.begin; spectrum < shared.end; ++spectrum) {
      const double centre = centre_at(spectrum);
      double held = 0;
      spread(header_, tone_, spectrum - extent_.spectra.begin, [&](Index channel, double share) {
        held += share * weight(centre, channel);
        signal_squares += share * share;
      });
      for (Index channel = std::llround(centre - half_width); channel <= std::llround(centre + half_width);
           ++channel)
        box_squares += std::pow(weight(centre, channel), 2);
      product += held;
      rows_on += held > 0 ? 1 : 0;
    }
    const auto rows = static_cast<double>(measured.size());
    return {.snr = power_ * product / std::sqrt(box_squares * rows / static_cast<double>(shared.size())),
            .fit = product / std::sqrt(box_squares * signal_squares),
            .along = rows_on / rows};
  }

 private:
  const Header& header_;
  std::uint64_t key_;
  Tone tone_;                          // its spectra count from the first of its window
  double power_ = 0;                   // per spectrum, in sigmas of one sample
  std::vector<double> squares_added_;  // in each of its spectra
};

}  // namespace

SignalModel signal_model(const DriftPlan& plan, const ToneInjection& settings) {
  // About how many channels the search blanks in each spectrum once it has found a tone, besides those that
  // the track crosses. See blanked_half_width().
  constexpr double kBlankedBeside = 4;
  return {
      .spectra_covered = (fastest_injected_rate(plan, settings) + kBlankedBeside) * plan.tree.spectra /
                         static_cast<double>(plan.header.channels),
      // The last window that holds any of a tone starts in its last spectrum.
      .spectra_to_settle = plan.tree.spectra,
      .draw = [&plan, settings](Turn turn) { return std::make_unique<InjectedTone>(plan, settings, turn); }};
}

}  // namespace beamsift
