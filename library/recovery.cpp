#include "library/recovery.hpp"

#include <numeric>
#include <set>

#include "pipeline/drift/fields.hpp"
#include "pipeline/pulse/fields.hpp"

namespace beamsift {

bool matches(const Header& header, const Tone& tone, const Candidate& candidate) {
  // The tracks may be this many channels apart, plus half of the tone's width. It is a judgement: more would
  // let a neighbour pass for the tone, and less would count a slightly misplaced fit as a miss.
  constexpr double kMostChannelsApart = 2;
  const double start_hz = (candidate.frequency_mhz - tone.frequency_mhz) * 1e6 -
                          tone.drift_hz_s * (candidate.time_s - header.spectrum_s / 2);
  const double end_hz = start_hz + (tone_of(candidate).drift_hz_s - tone.drift_hz_s) *
                                       (tone_of(candidate).duration_s - header.spectrum_s);
  const double width_hz = std::max(std::abs(tone.drift_hz_s) * header.spectrum_s, tone.width_hz);
  return std::max(std::abs(start_hz), std::abs(end_hz)) <=
         kMostChannelsApart * header.channel_hz() + 0.5 * width_hz;
}

bool matches(const Header& header, const DispersedPulse& pulse, const Candidate& candidate) {
  // The arrival times may be this many widths apart, where the width includes the smearing within a channel
  // and one spectrum. It is a judgement, with the same trade as for tones.
  constexpr double kMostWidthsApart = 1.5;
  const double low_mhz = std::max(pulse.low_mhz, pulse_of(candidate).band_low_mhz);
  const double high_mhz = std::min(pulse.high_mhz, pulse_of(candidate).band_high_mhz);
  const auto near_at = [&](double mhz) {
    const double delay_s_per_dm =
        kDispersionConstant * (std::pow(mhz, -2) - std::pow(candidate.frequency_mhz, -2));
    const double smear_s =
        2 * kDispersionConstant * pulse.dm * std::abs(header.channel_step_mhz) / std::pow(low_mhz, 3);
    const double apart_s =
        candidate.time_s - pulse.time_s + (pulse_of(candidate).dm - pulse.dm) * delay_s_per_dm;
    return std::abs(apart_s) <= kMostWidthsApart * (pulse.width_s + smear_s + header.spectrum_s);
  };
  return low_mhz < high_mhz && near_at(low_mhz) && near_at(high_mhz);
}

namespace {

// The share of a signal's band that a candidate covers.
double coverage(const Header& /*header*/, const Tone& /*tone*/, const Candidate& /*candidate*/) { return 1; }
double coverage(const Header& header, const DispersedPulse& pulse, const Candidate& candidate) {
  const double low_mhz = std::max(pulse.low_mhz, rising_mhz(header, 0));
  const double high_mhz = std::min(pulse.high_mhz, highest_mhz(header));
  return (std::min(high_mhz, pulse_of(candidate).band_high_mhz) -
          std::max(low_mhz, pulse_of(candidate).band_low_mhz)) /
         (high_mhz - low_mhz);
}

template <class AnyScene, class Signals>
Recovery score_signals(std::span<const AnyScene> scenes, Signals signals,
                       std::span<const Candidate> candidates) {
  // Each beam's candidates, each with its S/N in that beam.
  std::vector<std::vector<std::pair<const Candidate*, double>>> seen(scenes.size());
  for (const Candidate& candidate : candidates) {
    for (const BeamSnr& beam : candidate.beams) seen[beam.beam].emplace_back(&candidate, beam.snr);
  }
  Recovery recovery;
  std::set<const Candidate*> used;
  for (std::size_t beam = 0; beam < scenes.size(); ++beam) {
    for (const auto& signal : scenes[beam].*signals) {
      ++recovery.injected;
      // The strongest match is taken, since the candidate of a crossing signal may list this beam too. A
      // bright packet of interference in a few channels of the track counts for little.
      const auto found = std::ranges::max_element(seen[beam], {}, [&](const auto& entry) {
        return matches(scenes[beam].header, signal, *entry.first)
                   ? entry.second * coverage(scenes[beam].header, signal, *entry.first)
                   : 0;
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
  recovery.other_records = std::ssize(candidates) - std::ssize(used);
  recovery.other_candidates = std::ranges::count_if(candidates, [&](const Candidate& candidate) {
    return candidate.verdict == Verdict::candidate && !used.contains(&candidate);
  });
  return recovery;
}

}  // namespace

Recovery score(std::span<const Scene> scenes, std::span<const Candidate> candidates) {
  return score_signals(scenes, &Scene::tones, candidates);
}

Recovery score(std::span<const PulseScene> scenes, std::span<const Candidate> candidates) {
  return score_signals(scenes, &PulseScene::pulses, candidates);
}

}  // namespace beamsift
