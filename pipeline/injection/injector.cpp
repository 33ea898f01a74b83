#include "pipeline/injection/injector.hpp"

#include <numeric>

namespace beamsift {
namespace {

// An injection with less of its S/N squared in the data says little about the search, and counts as not
// searched. The half is a judgement.
constexpr double kLeastShareAdded = 0.5;
// A storm of seeds can hold a candidate up, so a settled injection still claims candidates for this many
// times as long. The factor is a judgement.
constexpr Index kLateFactor = 10;

}  // namespace

Injector::Injector(const Search& search, const SignalModel& model, const InjectionSettings& settings,
                   std::string_view observation, std::function<void(const Settlement&)> settled)
    : search_(search),
      spectra_to_settle_(model.spectra_to_settle),
      settled_(std::move(settled)),
      schedule_(search, model, settings, observation) {
  if (header_.spectra != kOpenEnded) admit_before(kOpenEnded);
}

Completeness Injector::completeness() const {
  const std::lock_guard lock(mutex_);
  return completeness_;
}

void Injector::admit_before(Index spectrum) {
  while (std::unique_ptr<InjectedSignal> signal = schedule_.take_before(spectrum))
    entries_.push_back({std::move(signal)});
}

std::vector<std::shared_ptr<InjectedSignal>> Injector::admit_for(Index beam, Region region) {
  std::vector<std::shared_ptr<InjectedSignal>> touching;
  const std::lock_guard lock(mutex_);
  read_end_ = std::max(read_end_, region.spectra.end);
  admit_before(read_end_);
  for (const Entry& entry : entries_) {
    const auto& [spectra, channels] = entry.signal->extent();
    if (entry.signal->injection().beam == beam && spectra.overlaps(region.spectra) &&
        channels.overlaps(region.channels))
      touching.push_back(entry.signal);
  }
  return touching;
}

void Injector::add_to(Index beam, Region region, Rows rows, const Stream::Delivery& delivery,
                      HeapShape heaps) {
  const std::vector<std::shared_ptr<InjectedSignal>> touching = admit_for(beam, region);
  if (touching.empty()) return;
  RawSamples samples(header_, search_.plan().masked, region, rows, delivery, heaps);
  for (const std::shared_ptr<InjectedSignal>& signal : touching) signal->add_to(samples);
}

void Injector::claim(std::span<Candidate> candidates) {
  const auto window_s = [](const Candidate& candidate) {
    return candidate.kind->window_s(candidate) > 0 ? candidate.time_s : 0;
  };
  // As the search took them: the strongest of a window first.
  std::vector<std::size_t> order(candidates.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(
      order, {}, [&](std::size_t i) { return std::pair(window_s(candidates[i]), -candidates[i].snr); });

  const std::lock_guard lock(mutex_);
  std::vector<Suspect> suspects(entries_.size());
  for (const std::size_t i : order) {
    const Candidate& candidate = candidates[i];
    std::ranges::transform(entries_, suspects.begin(), [&](const Entry& entry) {
      return Suspect{entry.signal.get(), entry.last_window_s == window_s(candidate)};
    });
    const std::optional<std::size_t> cause = find_cause(candidate, suspects, search_.snr);
    if (!cause) continue;
    Entry& entry = entries_[*cause];
    candidates[i].injection = std::make_shared<Injection>(entry.signal->injection());
    entry.last_window_s = window_s(candidate);
    // The strongest decides, since a window that holds only part of a tone may judge it otherwise.
    if (candidate.snr <= entry.reported_snr) continue;
    entry.reported_snr = candidate.snr;
    entry.fate = candidate.verdict == Verdict::candidate ? Fate::recovered : Fate::vetoed;
  }
}

void Injector::settle(Entry& entry, bool searched) {
  if (std::exchange(entry.settled, true)) return;
  const InjectedSignal& signal = *entry.signal;
  // Rounded, so that a whole injection stays in the bin of its own S/N.
  const double share = std::round(100 * signal.share_added()) / 100;
  const bool counts = searched && share >= kLeastShareAdded && signal.extent().spectra.end <= read_end_;
  const Settlement settlement{signal.injection(), counts ? entry.fate : Fate::not_searched,
                              signal.injection().snr * std::sqrt(share), entry.reported_snr};
  completeness_.add(settlement);
  settled_(settlement);
}

void Injector::advance(double data_s) {
  const std::lock_guard lock(mutex_);
  searched_ += data_s / header_.spectrum_s;
}

void Injector::settle_due(const std::function<bool()>& candidates_waiting) {
  // A file may be searched a tile at a time, so the time searched does not say where its search is.
  if (header_.spectra != kOpenEnded) return;
  const std::lock_guard lock(mutex_);
  if (candidates_waiting()) return;
  const auto since = [&](const Entry& entry) {
    return std::llround(searched_) - entry.signal->extent().spectra.end;
  };
  for (Entry& entry : entries_) {
    if (since(entry) >= spectra_to_settle_) settle(entry, true);
  }
  while (!entries_.empty() && since(entries_.front()) >= kLateFactor * spectra_to_settle_)
    entries_.pop_front();
}

void Injector::settle_all(bool stopped) {
  const std::lock_guard lock(mutex_);
  for (Entry& entry : entries_) settle(entry, !stopped);
  entries_.clear();
}

void Injector::restart_at(Index spectrum) {
  const std::lock_guard lock(mutex_);
  for (std::unique_ptr<InjectedSignal>& signal : schedule_.restart_at(spectrum)) {
    Entry passed{std::move(signal)};
    settle(passed, false);
  }
  searched_ = static_cast<double>(spectrum);
}

}  // namespace beamsift
