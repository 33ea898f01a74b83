#include "io/results/appearances.hpp"

#include "io/logs/repeats.hpp"
#include "io/sky/annotation.hpp"
#include "io/sky/sites.hpp"
#include "pipeline/drift/fields.hpp"

namespace beamsift::io {
namespace {

struct ReadingStopped {};

Appearance appearance_of(const Candidate& candidate, const LoggedObservation* observation) {
  static const SearchFrame unknown;
  const SearchFrame& frame = observation != nullptr ? *observation : unknown;
  Appearance seen{candidate.id,
                  candidate.observation,
                  candidate.source,
                  candidate.known,
                  known_position(candidate.ra_deg, candidate.dec_deg),
                  beam_width_deg(frame.header, frame.settings, candidate.kind->band(candidate).low),
                  candidate.snr,
                  candidate.mjd,
                  candidate.frequency_mhz};
  // A signal that was found in the mean of the beams has neither, so it takes those of the first beam.
  if (candidate.beam == kBeamMean) {
    seen.target = frame.header.source;
    seen.position = known_position(frame.header.ra_deg.value_or(NAN), frame.header.dec_deg.value_or(NAN));
  }
  if (const auto* tone = std::any_cast<ToneValues>(&candidate.values)) {
    const double drifted_hz = tone->drift_hz_s * tone->duration_s;
    seen.covered_mhz = {candidate.frequency_mhz + 1e-6 * (std::min(drifted_hz, 0.0) - tone->width_hz / 2),
                        candidate.frequency_mhz + 1e-6 * (std::max(drifted_hz, 0.0) + tone->width_hz / 2)};
    return seen;
  }
  const PulseValues& pulse = pulse_of(candidate);
  const double constant = frame.settings.of<PulseSettings>().dispersion_constant;
  seen.dm = pulse.dm;
  seen.dm_tolerance = dm_tolerance(pulse);
  seen.width_s = pulse.width_s;
  seen.delay_s_per_dm = constant / (pulse.band_low_mhz * pulse.band_high_mhz);
  seen.barycentric = !std::isnan(candidate.mjd_barycentric);
  const double undispersed_s =
      seen.barycentric ? (candidate.mjd_barycentric - candidate.mjd) * kDaySeconds
                       : -dispersion_delay_s(constant, pulse.dm, candidate.frequency_mhz, INFINITY);
  seen.arrival_s = candidate.time_s + undispersed_s + pulse.dm * seen.delay_s_per_dm;
  return seen;
}

}  // namespace

Appearances read_appearances(const std::filesystem::path& directory, const CandidateFilter& filter,
                             LateFields& late, const std::stop_token& stop) try {
  const CandidateFilter of_pulses = filter.or_verdicts("candidate");
  const CandidateFilter of_tones = filter.or_verdicts("candidate,rfi");
  Repeats repeats(directory);
  ObservationCache observations(directory);
  Appearances found;
  // The place in its list of each burst, by its group, and of each tone, by its track.
  std::unordered_map<std::string, std::size_t> places;
  const LogTail::Visit take = [&](const Candidate& candidate, std::string_view /*text*/) {
    const bool is_tone = candidate.values.type() == typeid(ToneValues);
    if (!is_tone && candidate.values.type() != typeid(PulseValues)) return;
    if (!repeats.shows(candidate, is_tone ? of_tones : of_pulses)) return;
    std::vector<Appearance>& list = is_tone ? found.tones : found.bursts;
    Appearance seen = appearance_of(candidate, observations.find(candidate.observation));
    const std::string& whole = !is_tone                     ? candidate.group
                               : candidate.track_id.empty() ? candidate.id
                                                            : candidate.track_id;
    const auto [place, fresh] = places.try_emplace((is_tone ? 't' : 'p') + whole, list.size());
    if (fresh) return list.push_back(std::move(seen));
    Appearance& held = list[place->second];
    const Bounds covered{std::min(held.covered_mhz.low, seen.covered_mhz.low),
                         std::max(held.covered_mhz.high, seen.covered_mhz.high)};
    if (seen.snr > held.snr) held = std::move(seen);
    held.covered_mhz = covered;
  };
  LogTail(directory).finish([&](const Candidate& candidate, std::string_view text) {
    if (stop.stop_requested()) throw ReadingStopped();
    late.pass_on(candidate, text, take);
  });
  return found;
} catch (const ReadingStopped&) {
  return {};
}

}  // namespace beamsift::io
