#include "library/recovery.hpp"

#include <numeric>
#include <set>

#include "pipeline/drift/fields.hpp"
#include "pipeline/pulse/fields.hpp"

namespace beamsift {

bool matches(const Header& header, const Tone& tone, const Candidate& line) {
  const double start_hz = (line.frequency_mhz - tone.frequency_mhz) * 1e6 -
                          tone.drift_hz_s * (line.time_s - header.spectrum_s / 2);
  const double end_hz = start_hz + (tone_of(line).drift_hz_s - tone.drift_hz_s) *
                                       (tone_of(line).duration_s - header.spectrum_s);
  const double width_hz = std::max(std::abs(tone.drift_hz_s) * header.spectrum_s, tone.width_hz);
  return std::max(std::abs(start_hz), std::abs(end_hz)) <= 2 * header.channel_hz() + 0.5 * width_hz;
}

bool matches(const Header& header, const DispersedPulse& pulse, const Candidate& line) {
  const double constant = kDispersionConstant;
  const double low_mhz = std::max(pulse.low_mhz, pulse_of(line).band_low_mhz);
  const double high_mhz = std::min(pulse.high_mhz, pulse_of(line).band_high_mhz);
  const auto near_at = [&](double mhz) {
    const double delay_s = constant * (std::pow(mhz, -2) - std::pow(line.frequency_mhz, -2));
    const double smear_s = 2 * constant * pulse.dm * std::abs(header.channel_step_mhz) / std::pow(low_mhz, 3);
    const double apart_s = line.time_s - pulse.time_s + (pulse_of(line).dm - pulse.dm) * delay_s;
    return std::abs(apart_s) <= 1.5 * (pulse.width_s + smear_s + header.spectrum_s);
  };
  return low_mhz < high_mhz && near_at(low_mhz) && near_at(high_mhz);
}

namespace {

template <class AnyScene, class Signals>
Recovery score_signals(std::span<const AnyScene> scenes, Signals signals, std::span<const Candidate> lines) {
  // Each beam's lines, with their S/N there.
  std::vector<std::vector<std::pair<const Candidate*, double>>> seen(scenes.size());
  for (const Candidate& line : lines) {
    for (const BeamSnr& beam : line.beams) seen[beam.beam].emplace_back(&line, beam.snr);
  }
  Recovery recovery;
  std::set<const Candidate*> used;
  for (std::size_t beam = 0; beam < scenes.size(); ++beam) {
    for (const auto& signal : scenes[beam].*signals) {
      ++recovery.injected;
      // A crossing signal's line may list this beam too, more faintly.
      const auto found = std::ranges::max_element(seen[beam], {}, [&](const auto& entry) {
        return matches(scenes[beam].header, signal, *entry.first) ? entry.second : 0;
      });
      if (found == seen[beam].end() || !matches(scenes[beam].header, signal, *found->first)) continue;
      ++recovery.found;
      recovery.vetoed += found->first->verdict == Verdict::rfi ? 1 : 0;
      recovery.kept.push_back(found->second / signal.snr);
      used.insert(found->first);
      seen[beam].erase(found);
    }
  }
  std::ranges::sort(recovery.kept);
  recovery.mean_kept = std::reduce(recovery.kept.begin(), recovery.kept.end()) /
                       static_cast<double>(std::max<Index>(recovery.found, 1));
  recovery.other_lines = std::ssize(lines) - std::ssize(used);
  recovery.other_candidates = std::ranges::count_if(lines, [&](const Candidate& line) {
    return line.verdict == Verdict::candidate && !used.contains(&line);
  });
  return recovery;
}

}  // namespace

Recovery score(std::span<const Scene> scenes, std::span<const Candidate> lines) {
  return score_signals(scenes, &Scene::tones, lines);
}

Recovery score(std::span<const PulseScene> scenes, std::span<const Candidate> lines) {
  return score_signals(scenes, &PulseScene::pulses, lines);
}

}  // namespace beamsift
