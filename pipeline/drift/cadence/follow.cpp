#include "pipeline/drift/cadence/follow.hpp"

#include "pipeline/core/errors.hpp"
#include "pipeline/drift/cadence/grid_fitter.hpp"
#include "pipeline/drift/cadence/raw_noise.hpp"
#include "pipeline/samples/noise.hpp"

namespace beamsift {
namespace {

// The chance that noise passes for a signal: in any of a cadence's OFF scans, and in each ON scan. Trials
// are counted as if they were independent, so the true chances are lower.
constexpr double kFalseVeto = 3e-4;
constexpr double kFalseSighting = 1e-3;
// The shares of a track that must have data, to see a signal and to say that there is none.
constexpr double kLeastToSee = 0.25;
constexpr double kLeastToClear = 0.5;
// Noise that is less than this many times the usual never hides a signal. Missing half of a track comes to
// 1.41, and the two measurements of the noise may be off by a tenth.
constexpr double kLeastDeafness = 1.6;

// One signal's measurements in one scan, over its windows and beams.
struct Inquiry {
  // Appends the grids to measure in this window, if there is anywhere to look.
  void aim(const DriftPlan& plan, Range window, std::vector<BandGrid>& grids) {
    const SearchArea area(scan, signal.forecast(scan, scan.middle_s(window)), signal.strongest->width_hz);
    const bool vague = area.too_vague();
    const bool possible = !vague && !area.misses(plan.band());
    covers.begin = std::ssize(grids);
    if (possible) area.add_cover_grids(plan, !scan.on, grids);
    added.begin = covers.end = std::ssize(grids);
    if (possible) area.add_grids(plan, grids);
    added.end = std::ssize(grids);
    all_vague &= vague;
    in_band |= area.centred_in(plan.band());
  }

  // Takes one beam's fits of the grids that aim() added. `own` is whether this beam can show that the signal
  // is absent.
  void take(Range window, Index input, bool own, std::span<const BandGrid> grids,
            std::span<const GridFit> fits) {
    if (added.empty()) return;
    const double cover =
        std::ranges::min(fits.subspan(covers.begin, covers.size()), {}, &GridFit::valid_fraction)
            .valid_fraction;
    if (own && cover >= kLeastToClear)
      clearances.push_back({input, fits[covers.begin].noise / std::sqrt(cover)});
    for (Index i = added.begin; i < added.end; ++i) {
      trials += grids[i].grid.size();
      if (fits[i].valid_fraction < kLeastToSee || (best && fits[i].snr <= best->fit.snr)) continue;
      best = {fits[i], window, scan.beam_of(input)};
    }
  }

  // The reading after all windows. `chance` is the accepted probability that noise passes for the signal.
  Reading conclude(double chance) {
    Reading reading = unmeasured(all_vague  ? "too far from where it was seen"
                                 : !in_band ? "outside the band"
                                            : "masked, missing or under another signal");
    if (!best) return reading;
    const auto& [fit, window, beam] = *best;
    const double samples =
        static_cast<double>(window.size()) * fit.valid_fraction * std::max(fit.track.width, 1.0);
    reading.threshold = detection_threshold(degrees_of_freedom(scan.header) * samples, chance / trials);
    reading.snr = fit.snr;
    reading.beam = beam;
    if (fit.snr >= reading.threshold) {
      const double channel_hz = scan.header.channel_hz();
      const Fix fix = make_fix(scan, window, scan.hz_at(fit.track.middle), fit.track.rate / scan.rate_of(1),
                               std::max(fit.track.width, 1.0) * channel_hz, fit.snr);
      if (scan.on) signal.trajectory.add(fix);
      reading.state = Reading::State::faint;
      reading.time_s = scan.middle_s({window.begin, window.begin + 1});
      reading.hz = fix.hz_at(reading.time_s);
      reading.drift_hz_s = fix.drift_hz_s;
    } else if (!signal.strongest->beam) {
      reading.why = "too faint for single beams";
    } else if (!clearances.empty()) {
      reading.state = Reading::State::clear;
    }
    return reading;
  }

  Reading unmeasured(std::string_view why) const {
    const Fix forecast = signal.trajectory.forecast(scan.middle_s({0, 1}));
    return {.state = Reading::State::not_measured,
            .time_s = forecast.time_s,
            .hz = forecast.hz,
            .drift_hz_s = forecast.drift_hz_s,
            .why = why};
  }

  struct Best {
    GridFit fit;
    Range window;
    Index beam;
  };

  // One window and beam in which enough of the area had data to show that the signal is absent.
  struct Clearance {
    Index input;
    double noise;  // of the raw samples, raised for those that are missing; 0 if not known
  };

  const Scan& scan;
  FollowedSignal& signal;
  Range covers;  // the places of its grids among those of the current window
  Range added;
  bool all_vague = true;
  bool in_band = false;
  std::vector<Clearance> clearances;
  double trials = 0;
  std::optional<Best> best;
};

// The state of one call of follow_signals().
struct Follower {
  // The ON scans come first, because each sighting narrows the search in the scans around it.
  std::vector<FollowedSignal> run() {
    read_on_scans();
    join_curves(scans, signals);
    read_on_scans();
    for (Index i = 0; i < std::ssize(scans); ++i) {
      if (scans[i].on) continue;
      for (FollowedSignal& signal : signals) find_logged(scans, i, signal);
    }
    for (Index i = 0; i < std::ssize(scans); ++i) {
      if (!scans[i].on) read_scan(i, false);
    }
    return std::move(signals);
  }

  // Forward and then backward in time, so that each signal is followed outward from where it was logged.
  void read_on_scans() {
    for (Index i = 0; i < std::ssize(scans); ++i) {
      if (scans[i].on) read_scan(i, true);
    }
    for (Index i = std::ssize(scans) - 1; i >= 0; --i) {
      if (scans[i].on) read_scan(i, false);
    }
  }

  void read_scan(Index index, bool only_if_seen_before) {
    const Scan& scan = scans[index];
    std::vector<Inquiry> inquiries;
    for (FollowedSignal& signal : signals) {
      // Most signals are in one scan only, and the far scans, with their wide grids, would take most of the
      // time.
      if (!rules.keep_rejected && is_rejected(judge_signal(scans, signal, rules))) continue;
      const auto reading = signal.readings.begin() + index;
      if (reading->state == Reading::State::pending &&
          (!only_if_seen_before ||
           std::any_of(signal.readings.begin(), reading, std::mem_fn(&Reading::seen))))
        inquiries.push_back({scan, signal});
    }
    ScanSamples& samples = all_samples[index];
    try {
      if (!inquiries.empty() && !samples.beams.empty()) measure(scan, samples, inquiries);
    } catch (const InputError& error) {
      samples.beams.clear();
      samples.why = "its input is unreadable";
      samples.fault = error.what();
    }
    const double chance = scan.on
                              ? kFalseSighting
                              : kFalseVeto / static_cast<double>(std::ranges::count(scans, false, &Scan::on));
    for (Inquiry& inquiry : inquiries) {
      Reading& reading = inquiry.signal.readings[index];
      reading = samples.beams.empty() ? inquiry.unmeasured(samples.why) : inquiry.conclude(chance);
      reading.scan_unread = samples.beams.empty();
      if (reading.state == Reading::State::clear && is_drowned(index, inquiry, reading.threshold))
        reading = inquiry.unmeasured("the noise there would hide it");
    }
  }

  // Whether the signal, as strong as it was logged, would stay under that S/N in the noise of this scan.
  bool is_drowned(Index index, const Inquiry& inquiry, double threshold) try {
    const LoggedTone& tone = *inquiry.signal.strongest;
    const auto [input, noise] = std::ranges::min(inquiry.clearances, {}, &Inquiry::Clearance::noise);
    const double deafness = noise * gain_of(all_samples[index].beams[input]);
    const double bearable = std::max(kLeastDeafness, tone.snr / threshold);
    if (deafness <= bearable) return false;
    // The bandpass may be as high where the signal was logged.
    const Index home = std::ranges::find(inquiry.signal.members, &tone, &FollowedSignal::Member::tone)->scan;
    for (Index own = 0; Source * source : all_samples[home].beams) {
      if (scans[home].beam_of(own++) == tone.beam && source != nullptr)
        return deafness > bearable * gain_of(source) *
                              noise_along(*source, scans[home].track_of(tone), tone.window, pool);
    }
    return true;
  } catch (const InputError&) {
    return true;
  }

  // The factor that gives the source's typical noise a deviation of 1, or 0 if that is not known.
  double gain_of(Source* source) {
    if (!gains.contains(source)) {
      const double noise = typical_noise(*source, pool);
      gains[source] = noise > 0 ? 1 / noise : 0;
    }
    return gains[source];
  }

  // The plan of the scan's own search, but with room for the fastest and widest track that any scan was
  // searched for.
  DriftPlan plan_for(const Scan& scan, const ScanSamples& samples) const {
    DriftSettings settings = scan.settings.of<DriftSettings>();
    for (const Scan& other : scans) {
      settings.max_rate_hz_s =
          std::max(settings.max_rate_hz_s, other.settings.of<DriftSettings>().max_rate_hz_s);
      settings.max_width_channels =
          std::max({settings.max_width_channels, other.settings.of<DriftSettings>().max_width_channels,
                    DriftSettings{}.max_width_channels});
    }
    return {samples.header, samples.field, settings, scan.settings.masks};
  }

  void measure(const Scan& scan, ScanSamples& samples, std::vector<Inquiry>& inquiries) const {
    const DriftPlan plan = plan_for(scan, samples);
    GridFitter fitter(scan, plan, backend, kernels, pool);
    for (Index index = 0; index < plan.windows(plan.header.spectra); ++index) {
      const Range window = plan.window(index, plan.header.spectra);
      std::vector<BandGrid> grids;
      for (Inquiry& inquiry : inquiries) inquiry.aim(plan, window, grids);
      const std::vector<std::vector<GridFit>> fits = fitter.measure(samples.beams, window, grids);
      for (Index input = 0; input < plan.beams; ++input) {
        if (samples.beams[input] == nullptr) continue;
        const Index beam = scan.beam_of(input);
        for (Inquiry& inquiry : inquiries) {
          // A signal from the sky may be in one beam only, but interference is in all.
          const bool own = !scan.on || plan.beams == 1 || inquiry.signal.strongest->beam == beam;
          inquiry.take(window, input, own, grids, fits[input]);
        }
      }
    }
    if (!fitter.damage.empty()) samples.fault = fitter.damage;
  }

  const Cadence& scans;
  std::span<ScanSamples> all_samples;
  EventRules rules;
  Backend& backend;
  KernelMakers<DriftKernels> kernels;
  ThreadPool& pool;
  std::vector<FollowedSignal> signals = link_tones(scans);
  std::map<Source*, double> gains;
};

}  // namespace

std::vector<FollowedSignal> follow_signals(const Cadence& scans, std::span<ScanSamples> samples,
                                           const EventRules& rules, Backend& backend,
                                           KernelMakers<DriftKernels> kernels, ThreadPool& pool) {
  return Follower{scans, samples, rules, backend, kernels, pool}.run();
}

}  // namespace beamsift
