#include "pipeline/drift/verdicts/sifter.hpp"

#include <fmt/core.h>

#include <unordered_map>

#include "pipeline/drift/verdicts/groups.hpp"

namespace beamsift {
namespace {

void judge(const DriftPlan& plan, const Hit& hit, Candidate& candidate) {
  if (plan.tree.spectra == 1) {
    candidate.reason = "narrowband; one spectrum cannot show drift";
  } else if (hit.impulse) {
    candidate.veto(Reason::impulse, "impulse: its power is in one spectrum");
  } else if (hit.stationary && !plan.header.barycentric) {
    candidate.veto(Reason::zero_drift, "zero drift");
  } else if (hit.stationary && plan.fills_filter(hit.track)) {
    candidate.veto(Reason::broadband, "broadband: it fills the widest filter");
  } else if (hit.stationary) {
    candidate.reason = "steady in the barycentre's frame";
  } else if (std::abs(hit.track.rate) >= plan.max_fit_rate ||
             (hit.track.wide() && std::abs(hit.track.rate) > plan.max_rate)) {
    candidate.reason = "drifting, perhaps faster than the limit searched";
  } else {
    candidate.reason = "drifting";
  }
}

}  // namespace

// What needs no other tile is done here, since tiles are added side by side and finished one after another.
void DriftSifter::add(Index window, Index first_spectrum, const Tile& tile,
                      std::span<const DriftEvent> events, ThreadPool& pool) {
  const Range inner = tile.core.widened(-2 * plan_.reach);
  std::vector<Signal> signals(events.size());
  pool.for_each(std::ssize(events), kEventsPerTask, [&](Index i) {
    const Hit& hit = events[i].hit;
    signals[i] = {describe(window, first_spectrum, events[i]), hit, first_spectrum, tile.core.begin,
                  !inner.contains(std::llround(hit.track.middle))};
  });
  std::unordered_map<std::string_view, Signal*> named(signals.size());
  for (Signal& signal : signals) {
    signal.candidate.track_id = signal.candidate.id;
    if (const auto [first, fresh] = named.emplace(signal.candidate.id, &signal); !fresh)
      signal.has_namesake = first->second->has_namesake = true;
  }
  const std::lock_guard lock(mutex_);
  windows_[window].push_back(std::move(signals));
}

// Returns a window's signals by falling S/N, without the weaker of two fits across a seam. The events of one
// tile are separate signals by construction, so each can stand for at most one event of another tile.
std::vector<DriftSifter::Signal*> DriftSifter::merge_seams(std::vector<std::vector<Signal>>& tiles) const {
  std::vector<std::pair<float, Signal*>> all;
  for (std::vector<Signal>& tile : tiles) {
    for (Signal& signal : tile) all.emplace_back(signal.hit.snr, &signal);
  }
  std::ranges::sort(all, [](const auto& a, const auto& b) {
    const auto place = [](const Signal* signal) {
      return std::tuple(signal->candidate.beam, signal->hit.track.middle, signal->first_channel);
    };
    return a.first != b.first ? a.first > b.first : place(a.second) < place(b.second);
  });

  std::vector<Signal*> signals;
  ByMiddle<const Signal*> unpaired;  // by middle
  for (const auto& ranked : all) {
    Signal* signal = ranked.second;
    if (signal->at_seam) {
      const auto near = near_track(unpaired, signal->hit.track, plan_.reach);
      const auto twin = std::ranges::find_if(near, [&](const auto& entry) {
        const Signal& other = *entry.second;
        return other.first_channel != signal->first_channel &&
               same_signal(signal->hit, other.hit, plan_.tree.spectra);
      });
      if (twin != near.end()) {
        unpaired.erase(twin);
        continue;
      }
      unpaired.emplace(signal->hit.track.middle, signal);
    }
    signals.push_back(signal);
  }
  return signals;
}

// Adds the signal to the chain that fits it best, or starts a chain, and returns the chain.
DriftSifter::Chain& DriftSifter::continue_chain(Index window, const Signal& signal) {
  const Track& track = signal.hit.track;
  auto best = chains_.cend();
  double best_misfit = 1;
  const auto near = near_track(chains_, track, 2 * plan_.reach);
  for (auto it = near.begin(); it != near.end(); ++it) {
    const Chain& chain = it->second;
    if (chain.window == window || !like_widths(track, chain.track)) continue;
    // Compare the tracks between the two windows' middles, where both fits are good.
    const auto lag = static_cast<double>(signal.first_spectrum - chain.first_spectrum);
    const Track earlier{chain.track.at(lag), chain.track.rate, chain.track.width};
    const double misfit = farthest(track, earlier, -lag, 0) / (2 * tolerance(track, earlier));
    if (misfit < best_misfit) {
      best = it;
      best_misfit = misfit;
    }
  }
  Chain chain{track, window, signal.first_spectrum, signal.candidate.id};
  if (best != chains_.end()) {
    Chain earlier = std::move(chains_.extract(best).mapped());
    std::tie(chain.name, chain.group) = std::pair(std::move(earlier.name), std::move(earlier.group));
  }
  return chains_.emplace(track.middle, std::move(chain))->second;
}

// Names each group after its strongest signal, unless a signal brings a name from an earlier window. `chains`
// has each signal's chain, or null.
void DriftSifter::name_groups(const std::vector<Signal*>& signals, const std::vector<Chain*>& chains) const {
  std::vector<Hit> hits(signals.size());
  std::ranges::transform(signals, hits.begin(), &Signal::hit);
  const std::vector<Index> strongest = find_groups(plan_, hits);
  for (std::size_t i = 0; i < signals.size(); ++i) {
    std::string& name = signals[strongest[i]]->candidate.group;
    if (name.empty() && chains[i] != nullptr) name = chains[i]->group;
  }
  for (std::size_t i = 0; i < signals.size(); ++i) {
    Candidate& named = signals[strongest[i]]->candidate;
    if (named.group.empty()) named.group = named.track_id;
    signals[i]->candidate.group = named.group;
    if (chains[i] != nullptr) chains[i]->group = named.group;
  }
}

Candidate DriftSifter::describe(Index window, Index first_spectrum, const DriftEvent& event) const {
  const Header& header = plan_.header;
  const Hit& hit = event.hit;
  const double channel = header.reordered(hit.track.at(-0.5 * (plan_.tree.spectra - 1)));
  const double rate = hit.track.rate;
  const Range on = hit.rows.shifted(first_spectrum);

  Candidate candidate;
  candidate.id = fmt::format("w{}b{}c{}d{}", window, event.coincidence.beam, std::llround(channel),
                             std::llround(rate * plan_.tree.spectra));
  candidate.snr = hit.snr;
  candidate.time_s = (static_cast<double>(first_spectrum) + 0.5) * header.spectrum_s;
  candidate.frequency_mhz = header.frequency_mhz(channel);
  candidate.as<ToneValues>() = {.drift_hz_s = plan_.drift_hz_s(rate),
                                .drift_error_hz_s = plan_.drift_hz_s(hit.rate_error),
                                .width_hz = std::max(1.0, hit.track.width) * header.channel_hz(),
                                .duration_s = plan_.tree.spectra * header.spectrum_s,
                                .on_s = {static_cast<double>(on.begin) * header.spectrum_s,
                                         static_cast<double>(on.end) * header.spectrum_s}};
  candidate.valid_fraction = hit.valid_fraction;
  candidate.evidence = hit.evidence;
  judge(plan_, hit, candidate);
  event.coincidence.mark(candidate);
  return candidate;
}

std::vector<Candidate> DriftSifter::finish_before(Index end) {
  const std::lock_guard lock(mutex_);
  const bool one_window = plan_.windows(plan_.header.spectra) == 1;
  std::vector<Candidate> candidates;
  while (!windows_.empty() && windows_.begin()->first < end) {
    auto node = windows_.extract(windows_.begin());
    const Index window = node.key();
    // A signal may fade for one window and keep its chain.
    std::erase_if(chains_, [&](const auto& entry) { return entry.second.window < window - 2; });
    const std::vector<Signal*> signals = merge_seams(node.mapped());
    candidates.reserve(candidates.size() + signals.size());
    std::unordered_map<std::string, int> names;
    std::vector<Chain*> chains;
    for (Signal* signal : signals) {
      Candidate& candidate = signal->candidate;
      if (const int repeats = signal->at_seam || signal->has_namesake ? names[candidate.id]++ : 0;
          repeats > 0)
        candidate.track_id = candidate.id += fmt::format("n{}", repeats);
      chains.push_back(one_window || signal->hit.impulse ? nullptr : &continue_chain(window, *signal));
      if (chains.back() != nullptr) candidate.track_id = chains.back()->name;
    }
    name_groups(signals, chains);
    for (Signal* signal : signals) {
      if (plan_.owns(signal->hit.track.middle)) candidates.push_back(std::move(signal->candidate));
    }
  }
  return candidates;
}

}  // namespace beamsift
