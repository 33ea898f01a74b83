#include "pipeline/sift/sifter.hpp"

#include <fmt/core.h>

namespace beamsift {
namespace {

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

void Sifter::add(Index window, Index first_spectrum, Index tile, std::vector<DriftEvent> events) {
  for (DriftEvent& event : events) windows_[window].push_back({std::move(event), first_spectrum, tile});
}

// One tile's events are separate signals by construction, and each stands for one at most of another's.
std::vector<Sifter::Signal> Sifter::merge_seams(std::vector<Signal> all) const {
  std::ranges::sort(all, {}, [](const Signal& signal) {
    return std::tuple(-signal.hit.snr, signal.coincidence.beam, signal.hit.track.middle, signal.tile);
  });
  const auto reach = static_cast<double>(plan_.reach);
  std::vector<Signal> signals;
  std::multimap<double, std::size_t> unpaired;  // by middle
  for (Signal& signal : all) {
    const double middle = signal.hit.track.middle;
    const auto end = unpaired.upper_bound(middle + reach);
    const auto twin = std::find_if(unpaired.lower_bound(middle - reach), end, [&](const auto& entry) {
      const Signal& other = signals[entry.second];
      return other.tile != signal.tile && same_signal(signal.hit, other.hit, plan_.tree.spectra);
    });
    if (twin != end) {
      unpaired.erase(twin);
    } else {
      unpaired.emplace(middle, signals.size());
      signals.push_back(std::move(signal));
    }
  }
  return signals;
}

std::string Sifter::continue_thread(Index window, const Signal& signal, const std::string& name) {
  const Track& track = signal.hit.track;
  auto best = threads_.end();
  double best_misfit = 1;
  const double reach = 2 * static_cast<double>(plan_.reach);
  const auto end = threads_.upper_bound(track.middle + reach);
  for (auto it = threads_.lower_bound(track.middle - reach); it != end; ++it) {
    const Thread& thread = it->second;
    if (thread.window == window || !like_widths(track, thread.track)) continue;
    // Compare the tracks between the two windows' middles, where both fits are good.
    const auto lag = static_cast<double>(signal.first_spectrum - thread.first_spectrum);
    const Track earlier{thread.track.at(lag), thread.track.rate, thread.track.width};
    const double misfit = farthest(track, earlier, -lag, 0) / (2 * tolerance(track, earlier));
    if (misfit < best_misfit) {
      best = it;
      best_misfit = misfit;
    }
  }
  std::string thread_name = name;
  if (best != threads_.end()) thread_name = threads_.extract(best).mapped().name;
  threads_.emplace(track.middle, Thread{track, window, signal.first_spectrum, thread_name});
  return thread_name;
}

Candidate Sifter::describe(Index window, const Signal& signal) const {
  const Header& header = plan_.header;
  const Hit& hit = signal.hit;
  const double channel = header.reordered(hit.track.at(-0.5 * (plan_.tree.spectra - 1)));
  const double rate = hit.track.rate;
  const Index first = signal.first_spectrum;
  const Range on = hit.rows.shifted(first);

  Candidate candidate;
  candidate.name = fmt::format("w{}b{}c{}d{}", window, signal.coincidence.beam, std::llround(channel),
                               std::llround(rate * plan_.tree.spectra));
  candidate.snr = hit.snr;
  candidate.time_s = (static_cast<double>(first) + 0.5) * header.spectrum_s;
  candidate.frequency_mhz = header.frequency_mhz(channel);
  candidate.drift_hz_s = plan_.drift_hz_s(rate);
  candidate.width_hz = std::max(1.0, hit.track.width) * header.channel_hz();
  candidate.duration_s = plan_.tree.spectra * header.spectrum_s;
  candidate.on_from_s = static_cast<double>(on.begin) * header.spectrum_s;
  candidate.on_until_s = static_cast<double>(on.end) * header.spectrum_s;
  candidate.valid_fraction = hit.valid_fraction;
  judge(plan_, hit, candidate);
  signal.coincidence.mark(candidate);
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
    for (const Signal& signal : merge_seams(std::move(node.mapped()))) {
      Candidate candidate = describe(window, signal);
      if (const int repeats = names[candidate.name]++; repeats > 0)
        candidate.name += fmt::format("n{}", repeats);
      candidate.track = signal.hit.impulse ? candidate.name : continue_thread(window, signal, candidate.name);
      candidates.push_back(std::move(candidate));
    }
  }
  return candidates;
}

}  // namespace beamsift
