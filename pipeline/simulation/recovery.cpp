#include "pipeline/simulation/recovery.hpp"

#include <set>

namespace beamsift {

bool matches(const Header& header, const Tone& tone, const Candidate& line) {
  const double start_hz = (line.frequency_mhz - tone.frequency_mhz) * 1e6 -
                          tone.drift_hz_s * (line.time_s - header.spectrum_s / 2);
  const double end_hz =
      start_hz + (line.drift_hz_s - tone.drift_hz_s) * (line.duration_s - header.spectrum_s);
  const double width_hz = std::max(std::abs(tone.drift_hz_s) * header.spectrum_s, tone.width_hz);
  return std::max(std::abs(start_hz), std::abs(end_hz)) <= 2 * header.channel_hz() + 0.5 * width_hz;
}

Recovery score(std::span<const Scene> scenes, std::span<const Candidate> lines) {
  std::vector<std::vector<std::pair<const Candidate*, double>>> seen(
      scenes.size());  // each with its S/N there
  for (const Candidate& line : lines) {
    for (const BeamSnr& beam : line.beams) seen[beam.beam].emplace_back(&line, beam.snr);
  }
  Recovery recovery;
  std::set<const Candidate*> used;
  for (std::size_t beam = 0; beam < scenes.size(); ++beam) {
    for (const Tone& tone : scenes[beam].tones) {
      ++recovery.injected;
      const auto found = std::ranges::find_if(
          seen[beam], [&](const auto& entry) { return matches(scenes[beam].header, tone, *entry.first); });
      if (found == seen[beam].end()) continue;
      ++recovery.found;
      recovery.mean_kept += found->second / tone.snr;
      used.insert(found->first);
      seen[beam].erase(found);
    }
  }
  recovery.mean_kept /= static_cast<double>(std::max<Index>(recovery.found, 1));
  recovery.other_lines = std::ssize(lines) - std::ssize(used);
  return recovery;
}

}  // namespace beamsift
