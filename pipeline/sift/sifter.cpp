#include "pipeline/sift/sifter.hpp"

#include <fmt/core.h>

#include <set>

namespace beamsift {
namespace {

// Two fits of one signal, in different noise, stay this close, and are of like width.
double tolerance(const Track& a, const Track& b) { return 2 + 0.5 * std::min(a.width, b.width); }

bool like_widths(const Track& a, const Track& b) {
  return std::max(a.width, b.width) <= 2 * std::min(a.width, b.width) + 2;
}

void judge(const DriftPlan& plan, const Hit& hit, Candidate& candidate) {
  const auto veto = [&](const char* reason) {
    candidate.verdict = Verdict::rfi;
    candidate.reason = reason;
  };
  if (plan.tree.spectra == 1) {
    candidate.reason = "narrowband; one spectrum cannot show drift";
  } else if (hit.impulse) {
    veto("impulse: its power is in one spectrum");
  } else if (hit.stationary) {
    veto("zero drift");
  } else if (hit.track.wide() && hit.track.width >= 0.9 * plan.max_width) {
    veto("broadband: it fills the widest filter");
  } else if (std::abs(hit.track.rate) >= plan.max_fit_rate ||
             (hit.track.wide() && std::abs(hit.track.rate) > plan.max_rate)) {
    candidate.reason = "drifting, perhaps faster than the limit searched";
  } else {
    candidate.reason = "drifting";
  }
}

}  // namespace

void Sifter::add(Index window, Index first_spectrum, Index tile, Index beam, const std::vector<Hit>& hits) {
  for (const Hit& hit : hits) windows_[window].push_back({hit, first_spectrum, tile, beam});
}

std::vector<Sifter::Signal> Sifter::merge(std::vector<Sighting> sightings) const {
  std::ranges::sort(sightings, {}, [](const Sighting& sighting) {
    return std::tuple(-sighting.hit.snr, sighting.beam, sighting.hit.track.middle, sighting.tile);
  });
  const double middle_row = 0.5 * (plan_.tree.spectra - 1);
  const auto reach = static_cast<double>(plan_.reach);
  std::vector<Signal> signals;
  std::multimap<double, std::pair<const Sighting*, std::size_t>> placed;  // by middle: each with its signal
  for (const Sighting& sighting : sightings) {
    const Hit& hit = sighting.hit;
    std::set<std::size_t> matches;
    std::set<std::size_t> distinct;  // one block's hits are separate signals by construction
    const auto end = placed.upper_bound(hit.track.middle + reach);
    for (auto it = placed.lower_bound(hit.track.middle - reach); it != end; ++it) {
      const auto& [other, signal] = it->second;
      if (other->beam == sighting.beam && other->tile == sighting.tile) distinct.insert(signal);
      const Range rows = hit.rows.within(other->hit.rows);
      if (!rows.empty() && hit.impulse == other->hit.impulse && hit.stationary == other->hit.stationary &&
          like_widths(hit.track, other->hit.track) &&
          farthest(hit.track, other->hit.track, static_cast<double>(rows.begin) - middle_row,
                   static_cast<double>(rows.end - 1) - middle_row) <=
              tolerance(hit.track, other->hit.track)) {
        matches.insert(signal);
      }
    }
    const auto match = std::ranges::find_if(matches, [&](std::size_t i) { return !distinct.contains(i); });
    const std::size_t index = match == matches.end() ? signals.size() : *match;
    if (index == signals.size()) signals.push_back({sighting, {}});
    std::vector<BeamSnr>& beams = signals[index].beams;
    if (std::ranges::count(beams, sighting.beam, &BeamSnr::beam) == 0)
      beams.push_back({sighting.beam, hit.snr});
    placed.emplace(hit.track.middle, std::pair(&sighting, index));
  }
  return signals;
}

std::string Sifter::continue_thread(Index window, const Sighting& sighting, const std::string& name) {
  const Track& track = sighting.hit.track;
  auto best = threads_.end();
  double best_misfit = 1;
  const double reach = 2 * static_cast<double>(plan_.reach);
  const auto end = threads_.upper_bound(track.middle + reach);
  for (auto it = threads_.lower_bound(track.middle - reach); it != end; ++it) {
    const Thread& thread = it->second;
    if (thread.window == window || !like_widths(track, thread.track)) continue;
    // Compare the tracks between the two windows' middles, where both fits are good.
    const auto lag = static_cast<double>(sighting.first_spectrum - thread.first_spectrum);
    const Track earlier{thread.track.at(lag), thread.track.rate, thread.track.width};
    const double misfit = farthest(track, earlier, -lag, 0) / (2 * tolerance(track, earlier));
    if (misfit < best_misfit) {
      best = it;
      best_misfit = misfit;
    }
  }
  std::string thread_name = name;
  if (best != threads_.end()) thread_name = threads_.extract(best).mapped().name;
  threads_.emplace(track.middle, Thread{track, window, sighting.first_spectrum, thread_name});
  return thread_name;
}

Candidate Sifter::describe(Index window, Signal signal) const {
  const Header& header = plan_.header;
  const Hit& hit = signal.strongest.hit;
  const double channel = header.reordered(hit.track.at(-0.5 * (plan_.tree.spectra - 1)));
  const double rate = hit.track.rate;
  const Index first = signal.strongest.first_spectrum;
  const Range on = hit.rows.shifted(first);
  std::ranges::sort(signal.beams, {}, &BeamSnr::beam);

  Candidate candidate;
  candidate.name = fmt::format("w{}b{}c{}d{}", window, signal.strongest.beam, std::llround(channel),
                               std::llround(rate * plan_.tree.spectra));
  candidate.snr = hit.snr;
  candidate.beam = signal.strongest.beam;
  candidate.beams = std::move(signal.beams);
  candidate.time_s = (static_cast<double>(first) + 0.5) * header.spectrum_s;
  candidate.frequency_mhz = header.frequency_mhz(channel);
  candidate.drift_hz_s = plan_.drift_hz_s(rate);
  candidate.width_hz = std::max(1.0, hit.track.width) * header.channel_hz();
  candidate.duration_s = plan_.tree.spectra * header.spectrum_s;
  candidate.on_from_s = static_cast<double>(on.begin) * header.spectrum_s;
  candidate.on_until_s = static_cast<double>(on.end) * header.spectrum_s;
  candidate.valid_fraction = hit.valid_fraction;
  judge(plan_, hit, candidate);
  return candidate;
}

std::vector<Candidate> Sifter::finish_before(Index end) {
  std::vector<Candidate> candidates;
  while (!windows_.empty() && windows_.begin()->first < end) {
    auto node = windows_.extract(windows_.begin());
    const Index window = node.key();
    // A signal may fade for one window and keep its thread.
    std::erase_if(threads_, [&](const auto& entry) { return entry.second.window < window - 2; });
    std::map<std::string, int> names;
    for (const Signal& signal : merge(std::move(node.mapped()))) {
      Candidate candidate = describe(window, signal);
      if (const int repeats = names[candidate.name]++; repeats > 0)
        candidate.name += fmt::format("n{}", repeats);
      candidate.track = signal.strongest.hit.impulse
                            ? candidate.name
                            : continue_thread(window, signal.strongest, candidate.name);
      candidates.push_back(std::move(candidate));
    }
  }
  return candidates;
}

}  // namespace beamsift
