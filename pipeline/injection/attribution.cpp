
#include "pipeline/injection/injected_signal.hpp"

namespace beamsift {
namespace {

// A negative beam stands for the mean of them all.
bool only_in_beam(const Candidate& candidate, Index beam, double threshold) {
  return (candidate.beam == beam || candidate.beam < 0) &&
         std::ranges::none_of(candidate.beams, [&](const BeamSnr& seen) {
           return seen.beam != beam && seen.snr >= threshold;
         });
}

bool on_track(const InjectedSignal::Likeness& likeness, const Candidate& candidate, bool has_candidate) {
  // The least Likeness::along and Likeness::fit of a candidate that is on the track. Both are judgements:
  // lower values would claim
  // more real signals that pass near a test signal, and higher ones would let poor fits of a test signal pass
  // for real.
  constexpr double kLeastAlong = 0.8;
  constexpr double kLeastFit = 0.4;
  if (likeness.along >= kLeastAlong) return true;
  // The search takes a signal out once it has a candidate. So one that crosses it was measured on the rest of
  // its own track, and is real.
  if (has_candidate) return false;
  // Cleaning may take a bright pulse of low DM for an impulse, and leave a corner of it.
  if (candidate.verdict == Verdict::rfi && 2 * candidate.most_gain * likeness.snr > candidate.snr)
    return true;
  // A weak candidate fits poorly, and any is free to stray where its samples are missing.
  return likeness.fit >= kLeastFit * candidate.valid_fraction;
}

}  // namespace

std::optional<std::size_t> find_cause(const Candidate& candidate, std::span<const Suspect> suspects,
                                      double threshold) {
  // The two measures of the noise may differ, and the search picks the box in which the noise is highest.
  // So a candidate may exceed the injected S/N by a factor, and then by some sigmas. Both allowances are
  // judgements.
  constexpr double kScaleError = 1.25;
  constexpr double kNoiseSigmas = 5.5;
  const double valid = std::clamp(candidate.valid_fraction, 0.01, 1.0);
  std::optional<std::size_t> cause;
  double cause_snr = 0;
  double injected_snr = 0;  // two that touch may give one candidate
  for (std::size_t i = 0; i < suspects.size(); ++i) {
    const InjectedSignal& signal = *suspects[i].signal;
    if (signal.share_added() <= 0 || !only_in_beam(candidate, signal.injection().beam, threshold)) continue;
    const InjectedSignal::Likeness likeness = signal.compare(candidate);
    injected_snr += std::min(likeness.snr / std::sqrt(valid), signal.injection().snr);
    if (likeness.snr <= cause_snr || !on_track(likeness, candidate, suspects[i].has_candidate)) continue;
    cause = i;
    cause_snr = likeness.snr;
  }
  return candidate.snr <= kScaleError * candidate.most_gain * injected_snr + kNoiseSigmas ? cause
                                                                                          : std::nullopt;
}

}  // namespace beamsift
