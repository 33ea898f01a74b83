#include "pipeline/injection/attribution.hpp"

namespace beamsift {
namespace {

// A negative beam stands for the mean of them all.
bool only_in_beam(const Candidate& line, Index beam, double threshold) {
  return (line.beam == beam || line.beam < 0) && std::ranges::none_of(line.beams, [&](const BeamSnr& seen) {
           return seen.beam != beam && seen.snr >= threshold;
         });
}

bool on_track(const InjectedSignal::Likeness& likeness, const Candidate& line, bool has_line) {
  constexpr double kLeastAlong = 0.8;
  constexpr double kLeastFit = 0.4;
  if (likeness.along >= kLeastAlong) return true;
  // The search takes a signal out once it has a line. So one that crosses it was measured on the rest of its
  // own track, and is real.
  if (has_line) return false;
  // Cleaning may take a bright pulse of low DM for an impulse, and leave a corner of it.
  if (line.verdict == Verdict::rfi && 2 * line.most_gain * likeness.snr > line.snr) return true;
  // A weak line fits poorly, and any is free to stray where its samples are missing.
  return likeness.fit >= kLeastFit * line.valid_fraction;
}

}  // namespace

std::optional<std::size_t> find_cause(const Candidate& line, std::span<const Suspect> suspects,
                                      double threshold) {
  // The two measures of the noise may differ, and the search picks the box in which the noise is highest.
  constexpr double kScaleError = 1.25;
  constexpr double kNoiseSigmas = 5.5;
  const double valid = std::clamp(line.valid_fraction, 0.01, 1.0);
  std::optional<std::size_t> cause;
  double cause_snr = 0;
  double injected_snr = 0;  // two that touch may give one line
  for (std::size_t i = 0; i < suspects.size(); ++i) {
    const InjectedSignal& signal = *suspects[i].signal;
    if (signal.share_added() <= 0 || !only_in_beam(line, signal.injection().beam, threshold)) continue;
    const InjectedSignal::Likeness likeness = signal.compare(line);
    injected_snr += std::min(likeness.snr / std::sqrt(valid), signal.injection().snr);
    if (likeness.snr <= cause_snr || !on_track(likeness, line, suspects[i].has_line)) continue;
    cause = i;
    cause_snr = likeness.snr;
  }
  return line.snr <= kScaleError * line.most_gain * injected_snr + kNoiseSigmas ? cause : std::nullopt;
}

}  // namespace beamsift
