#include "io/results/emitters.hpp"

#include <set>

#include "io/results/appearances.hpp"
#include "io/results/period.hpp"
#include "io/sky/sites.hpp"

namespace beamsift::io {
namespace {

// The appearances of one emitter. The strongest is first.
using Emitter = std::vector<const Appearance*>;

// Two beams can see one source if it is within a beam width of each.
bool may_share_source(const Appearance& a, const Appearance& b) {
  if (!a.position || !b.position) return a.target == b.target;
  return degrees_apart(*a.position, *b.position) <= a.beam_width_deg + b.beam_width_deg;
}

// From the strongest down, a burst joins the emitter that has its catalogue name, or else the one whose
// strongest burst is nearest in DM and that has no other name. Only that strongest is compared, so noise
// cannot chain two DMs together.
std::vector<Emitter> group_bursts(std::vector<Appearance>& bursts) {
  // Emitters are filed by their whole degree of declination, and those with no position under this.
  constexpr int kNoDeclination = 1000;
  std::ranges::stable_sort(bursts, std::greater{}, &Appearance::snr);
  std::vector<Emitter> emitters;
  std::map<std::string, std::size_t> by_name;
  std::set<std::size_t> named;
  std::multimap<std::pair<int, double>, std::size_t> by_place;
  for (const Appearance& burst : bursts) {
    const auto degree = [&](double offset) {
      return burst.position
                 ? static_cast<int>(std::floor(std::clamp(burst.position->dec_deg + offset, -90.0, 90.0)))
                 : kNoDeclination;
    };
    std::size_t own = emitters.size();
    double nearest = INFINITY;
    // The other burst may have been seen at a lower frequency, and so in a beam up to twice as wide.
    const double reach_deg = 3 * burst.beam_width_deg;
    for (int place = degree(-reach_deg); !by_name.contains(burst.known) && place <= degree(reach_deg);
         ++place) {
      const auto end = by_place.upper_bound({place, burst.dm + burst.dm_tolerance});
      for (auto near = by_place.lower_bound({place, burst.dm - burst.dm_tolerance}); near != end; ++near) {
        if (!burst.known.empty() && named.contains(near->second)) continue;
        const Appearance& strongest = *emitters[near->second].front();
        if (std::abs(strongest.dm - burst.dm) >= nearest || !may_share_source(strongest, burst)) continue;
        nearest = std::abs(strongest.dm - burst.dm);
        own = near->second;
      }
    }
    if (!burst.known.empty()) named.insert(own = by_name.try_emplace(burst.known, own).first->second);
    if (own == emitters.size()) {
      emitters.emplace_back();
      by_place.emplace(std::pair(degree(0), burst.dm), own);
    }
    emitters[own].push_back(&burst);
  }
  return emitters;
}

// Tones whose frequencies overlap or nearly do are one emitter. They may chain, as a transmitter that drifts
// on from scan to scan does.
std::vector<Emitter> group_tones(std::vector<Appearance>& tones) {
  // The share of its frequency by which a transmitter may move between two sightings: 70 Hz at 1.4 GHz. It is
  // a judgement. A stabilised oscillator keeps within it, and more would join the neighbours in a crowded
  // band.
  constexpr double kWanderShare = 5e-8;
  std::ranges::stable_sort(tones, {}, [](const Appearance& tone) { return tone.covered_mhz.low; });
  std::vector<Emitter> emitters;
  for (double reached_mhz = -INFINITY; const Appearance& tone : tones) {
    if (tone.covered_mhz.low > reached_mhz) emitters.emplace_back();
    reached_mhz =
        std::max(reached_mhz, tone.covered_mhz.high + kWanderShare * std::abs(tone.covered_mhz.high));
    Emitter& emitter = emitters.back();
    emitter.push_back(&tone);
    if (tone.snr > emitter.front()->snr) std::swap(emitter.front(), emitter.back());
  }
  return emitters;
}

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

// The fields of every emitter. The caller fills in those of its kind.
Json emitter_record(Emitter emitter, const char* type) {
  const Appearance& strongest = *emitter.front();
  const bool pulses = !std::isnan(strongest.dm);
  const bool placed = strongest.position && std::string_view(type) != "interference";
  std::ranges::stable_sort(emitter, {}, &Appearance::mjd);
  std::set<std::string> observations;
  std::set<std::string> targets;
  std::string known;
  Json history = Json::array();
  for (const Appearance* seen : emitter) {
    observations.insert(seen->observation);
    if (!seen->known.empty()) known = seen->known;
    if (!seen->target.empty()) targets.insert(seen->target);
    history.push_back({{"id", seen->id},
                       {"source", text_or_null(seen->target)},
                       {"mjd", seen->mjd},
                       {"utc", utc(seen->mjd, 0)},
                       {"snr", seen->snr},
                       {pulses ? "dm" : "frequency_mhz", pulses ? seen->dm : seen->frequency_mhz}});
  }
  return {{"id", strongest.id},
          {"kind", pulses ? "pulse" : "drift"},
          {"type", type},
          {"known", text_or_null(known)},
          {"count", emitter.size()},
          {"observations", observations.size()},
          {"targets", targets},
          {"ra_deg", placed ? Json(strongest.position->ra_deg) : Json()},
          {"dec_deg", placed ? Json(strongest.position->dec_deg) : Json()},
          {"snr", strongest.snr},
          {"first_utc", history.front().at("utc")},
          {"last_utc", history.back().at("utc")},
          {"dm", nullptr},
          {"period_s", nullptr},
          {"period_error_s", nullptr},
          {"period_false_alarm", nullptr},
          {"period_barycentric", nullptr},
          {"frequency_mhz", nullptr},
          {"low_mhz", nullptr},
          {"high_mhz", nullptr},
          {"history", std::move(history)}};
}

Json pulses_record(const Emitter& emitter) {
  // Pulses that fill over half of their period would not have been found one by one.
  constexpr double kLeastPeriodWidths = 2;
  double weight = 0;
  double dm = 0;
  std::vector<double> widths_s;
  for (const Appearance* burst : emitter) {
    weight += burst->snr * burst->snr;
    dm += (burst->dm - dm) * burst->snr * burst->snr / weight;
    widths_s.push_back(burst->width_s);
  }
  std::map<std::pair<std::string, bool>, std::vector<double>> by_observation;
  for (const Appearance* burst : emitter)
    by_observation[{burst->observation, burst->barycentric}].push_back(burst->arrival_s -
                                                                       dm * burst->delay_s_per_dm);
  std::vector<std::vector<double>> times_s(by_observation.size());
  std::ranges::transform(by_observation, times_s.begin(),
                         [](auto& entry) { return std::move(entry.second); });
  std::ranges::sort(widths_s);

  Json record = emitter_record(emitter, "pulses");
  record["dm"] = rounded(dm, 1e3);
  if (const std::optional<Period> period =
          find_period(std::move(times_s), kLeastPeriodWidths * widths_s[widths_s.size() / 2])) {
    record.update({{"period_s", period->period_s},
                   {"period_error_s", period->error_s},
                   {"period_false_alarm", period->false_alarm},
                   {"period_barycentric", std::ranges::all_of(emitter, &Appearance::barycentric)}});
  }
  return record;
}

Json tone_record(const Emitter& emitter) {
  const Appearance& strongest = *emitter.front();
  const bool one_target = std::ranges::all_of(emitter, [&](const Appearance* tone) {
    // A recorder that does not know where it points may write one position for all its targets.
    const bool stuck =
        tone->position && strongest.position && degrees_apart(*tone->position, *strongest.position) == 0;
    return stuck ? tone->target == strongest.target : may_share_source(strongest, *tone);
  });
  Bounds covered = strongest.covered_mhz;
  for (const Appearance* tone : emitter)
    covered = {std::min(covered.low, tone->covered_mhz.low), std::max(covered.high, tone->covered_mhz.high)};
  Json record = emitter_record(emitter, one_target ? "tone" : "interference");
  record.update(
      {{"frequency_mhz", strongest.frequency_mhz}, {"low_mhz", covered.low}, {"high_mhz", covered.high}});
  return record;
}

}  // namespace

std::vector<Json> find_emitters(const std::filesystem::path& directory, const CandidateFilter& filter,
                                LateFields& late, const std::stop_token& stop) {
  Appearances appearances = read_appearances(directory, filter, late, stop);
  // By the place of the type in the listing, and then by falling count.
  std::multimap<std::pair<int, Index>, Json> sorted;
  for (const Emitter& emitter : group_bursts(appearances.bursts)) {
    if (stop.stop_requested()) return {};
    if (emitter.size() > 1 || !emitter.front()->known.empty())
      sorted.emplace(std::pair(0, -std::ssize(emitter)), pulses_record(emitter));
  }
  for (const Emitter& emitter : group_tones(appearances.tones)) {
    // Neighbouring tones of one observation are no recurrence.
    if (std::ranges::count(emitter, emitter.front()->observation, &Appearance::observation) ==
        std::ssize(emitter))
      continue;
    Json record = tone_record(emitter);
    const int place = record.at("type") == "tone" ? 1 : 2;
    sorted.emplace(std::pair(place, -std::ssize(emitter)), std::move(record));
  }
  std::vector<Json> records(sorted.size());
  std::ranges::transform(sorted, records.begin(), [](auto& entry) { return std::move(entry.second); });
  return records;
}

}  // namespace beamsift::io
