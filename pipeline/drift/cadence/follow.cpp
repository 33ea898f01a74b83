#include "pipeline/drift/cadence/follow.hpp"

#include <functional>

#include "pipeline/core/errors.hpp"
#include "pipeline/drift/cadence/linking.hpp"
#include "pipeline/drift/cadence/meter.hpp"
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

// One signal's measurements in one scan, over its windows and beams.
class Inquiry {
 public:
  Inquiry(const Scan& scan, FollowedSignal& signal) : scan_(&scan), signal_(&signal) {}

  // Adds this window's patches, if there is anywhere to look.
  void aim(const DriftPlan& plan, Range window, std::vector<Patch>& patches) {
    const Probe probe(*scan_, signal_->course.forecast(scan_->middle_s(window)),
                      signal_->strongest->width_hz);
    patches_.begin = std::ssize(patches);
    const bool vague = probe.too_vague();
    if (!vague && !probe.misses(plan.band())) probe.add_patches(plan, patches);
    patches_.end = std::ssize(patches);
    all_vague_ &= vague;
    in_band_ |= probe.centred_in(plan.band());
  }

  // `own` is whether this beam can say that the signal is absent.
  void take(Range window, Index beam, bool own, std::span<const Patch> patches,
            std::span<const PatchFit> fits) {
    if (patches_.empty()) return;
    const double cover =
        std::min(fits[patches_.begin].valid_fraction, fits[patches_.begin + 1].valid_fraction);
    covered_ |= own && cover >= kLeastToClear;
    for (Index i = patches_.begin + Probe::kCoverPatches; i < patches_.end; ++i) {
      trials_ += patches[i].grid.size();
      if (fits[i].valid_fraction < kLeastToSee || (best_ && fits[i].snr <= best_->fit.snr)) continue;
      best_ = {fits[i], window, beam};
    }
  }

  Reading conclude(double chance) {
    Reading reading = unmeasured(all_vague_  ? "too far from where it was seen"
                                 : !in_band_ ? "outside the band"
                                             : "masked, missing or under another signal");
    if (!best_) return reading;
    const auto& [fit, window, beam] = *best_;
    const double samples =
        static_cast<double>(window.size()) * fit.valid_fraction * std::max(fit.track.width, 1.0);
    reading.level = detection_level(degrees_of_freedom(scan_->header) * samples, chance / trials_);
    reading.snr = fit.snr;
    reading.beam = beam;
    if (fit.snr >= reading.level) {
      const double channel_hz = scan_->header.channel_hz();
      const Fix fix =
          make_fix(*scan_, window, scan_->hz_at(fit.track.middle), fit.track.rate / scan_->rate_of(1),
                   std::max(fit.track.width, 1.0) * channel_hz, fit.snr);
      if (scan_->on) signal_->course.add(fix);
      reading.state = Reading::State::faint;
      reading.time_s = scan_->middle_s({window.begin, window.begin + 1});
      reading.hz = fix.hz_at(reading.time_s);
      reading.drift_hz_s = fix.drift_hz_s;
    } else if (!signal_->strongest->beam) {
      reading.why = "too faint for single beams";
    } else if (covered_) {
      reading.state = Reading::State::clear;
    }
    return reading;
  }

  Reading unmeasured(std::string_view why) const {
    const Fix forecast = signal_->course.forecast(scan_->middle_s({0, 1}));
    return {.state = Reading::State::not_measured,
            .time_s = forecast.time_s,
            .hz = forecast.hz,
            .drift_hz_s = forecast.drift_hz_s,
            .why = why};
  }

  FollowedSignal& signal() const { return *signal_; }

 private:
  struct Best {
    PatchFit fit;
    Range window;
    Index beam;
  };

  const Scan* scan_;
  FollowedSignal* signal_;
  Range patches_;  // in the current window
  bool all_vague_ = true;
  bool in_band_ = false;
  bool covered_ = false;
  double trials_ = 0;
  std::optional<Best> best_;
};

class Follower {
 public:
  Follower(const Cadence& scans, std::span<ScanSamples> samples, const EventRules& rules, Backend& backend,
           KernelMakers<DriftKernels> kernels, ThreadPool& pool)
      : scans_(scans),
        samples_(samples),
        rules_(rules),
        backend_(backend),
        kernels_(kernels),
        pool_(pool),
        signals_(link_lines(scans)) {}

  // The ON scans come first, because each sighting narrows the search in the scans around it.
  std::vector<FollowedSignal> run() {
    read_on_scans();
    join_curves(scans_, signals_);
    read_on_scans();
    for (Index i = 0; i < std::ssize(scans_); ++i) {
      if (scans_[i].on) continue;
      for (FollowedSignal& signal : signals_) find_logged(scans_, i, signal);
    }
    for (Index i = 0; i < std::ssize(scans_); ++i) {
      if (!scans_[i].on) read_scan(i, false);
    }
    return std::move(signals_);
  }

 private:
  // Forward and then backward in time, so that each signal is followed outward from where it was logged.
  void read_on_scans() {
    for (Index i = 0; i < std::ssize(scans_); ++i) {
      if (scans_[i].on) read_scan(i, true);
    }
    for (Index i = std::ssize(scans_) - 1; i >= 0; --i) {
      if (scans_[i].on) read_scan(i, false);
    }
  }

  void read_scan(Index index, bool only_if_seen_before) {
    const Scan& scan = scans_[index];
    std::vector<Inquiry> inquiries;
    for (FollowedSignal& signal : signals_) {
      // Most signals are in one scan only, and the far scans, with their wide grids, would take most of the
      // time.
      if (!rules_.keep_rejected && judge_signal(scans_, signal, rules_) != Judgement::event) continue;
      const auto reading = signal.readings.begin() + index;
      if (reading->state == Reading::State::pending &&
          (!only_if_seen_before ||
           std::any_of(signal.readings.begin(), reading, std::mem_fn(&Reading::seen))))
        inquiries.emplace_back(scan, signal);
    }
    ScanSamples& samples = samples_[index];
    try {
      if (!inquiries.empty() && !samples.beams.empty()) measure(scan, samples, inquiries);
    } catch (const InputError& error) {
      samples.beams.clear();
      samples.why = "its input is unreadable";
      samples.fault = error.what();
    }
    const double chance =
        scan.on ? kFalseSighting
                : kFalseVeto / static_cast<double>(std::ranges::count(scans_, false, &Scan::on));
    for (Inquiry& inquiry : inquiries) {
      inquiry.signal().readings[index] =
          samples.beams.empty() ? inquiry.unmeasured(samples.why) : inquiry.conclude(chance);
    }
  }

  // The scan's own, but with room for the fastest and widest track that any scan was searched for.
  DriftPlan plan_for(const Scan& scan, const ScanSamples& samples) const {
    DriftSettings settings = scan.settings.of<DriftSettings>();
    for (const Scan& other : scans_) {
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
    Meter meter(scan, plan, backend_, kernels_, pool_);
    for (Index index = 0; index < plan.windows(plan.header.spectra); ++index) {
      const Range window = plan.window(index, plan.header.spectra);
      std::vector<Patch> patches;
      for (Inquiry& inquiry : inquiries) inquiry.aim(plan, window, patches);
      const std::vector<std::vector<PatchFit>> fits = meter.measure(samples.beams, window, patches);
      for (Index input = 0; input < plan.beams; ++input) {
        if (samples.beams[input] == nullptr) continue;
        const Index beam = scan.beam_of(input);
        for (Inquiry& inquiry : inquiries) {
          // A signal from the sky may be in one beam only, but interference is in all.
          const bool own = !scan.on || plan.beams == 1 || inquiry.signal().strongest->beam == beam;
          inquiry.take(window, beam, own, patches, fits[input]);
        }
      }
    }
    if (!meter.damage().empty()) samples.fault = meter.damage();
  }

  const Cadence& scans_;
  std::span<ScanSamples> samples_;
  EventRules rules_;
  Backend& backend_;
  KernelMakers<DriftKernels> kernels_;
  ThreadPool& pool_;
  std::vector<FollowedSignal> signals_;
};

}  // namespace

std::vector<FollowedSignal> follow_signals(const Cadence& scans, std::span<ScanSamples> samples,
                                           const EventRules& rules, Backend& backend,
                                           KernelMakers<DriftKernels> kernels, ThreadPool& pool) {
  return Follower(scans, samples, rules, backend, kernels, pool).run();
}

}  // namespace beamsift
