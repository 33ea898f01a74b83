#include "pipeline/pulse/fit/tracker.hpp"

#include <limits>
#include <numeric>

#include "pipeline/pulse/first_pass/seeds.hpp"
#include "pipeline/pulse/fit/evidence.hpp"
#include "pipeline/pulse/fit/fit.hpp"
#include "pipeline/pulse/fit/footprint.hpp"

namespace beamsift {
namespace {

// These bound the work of a chunk. What they put off waits for the next.
constexpr int kMostRounds = 12;
constexpr std::size_t kMostUnexplained = 128;
constexpr Index kSeedsPerFit = 4;
constexpr int kMostRefits = 4;
constexpr Index kWaitingBudgets = 8;
// A seed with this share of its track erased has little left to show. The value is a judgement.
constexpr double kMostlyErased = 0.7;

// A fit is free to leave the DM range, so that interference is seen for what it is.
bool below_range(const PulsePlan& plan, const PulseTrack& track) {
  const double resolution = track.width / plan.dispersion.share_across(track.channels);
  return track.delay + resolution / 2 < plan.dispersion.delay_of(plan.settings.dm_min);
}

}  // namespace

// The earliest time at which a pulse can be fitted: it has reached the lowest channel, and enough noise
// follows it to measure a baseline.
double PulseTracker::ready_time(const Pulse& pulse) const {
  const PulseTrack& track = pulse.track;
  // A scattering tail stays above the noise for longer, the brighter the pulse is.
  const double tail = (0.5 + 0.6 * std::log(std::max(1.0, pulse.snr / 4))) * track.width + 0.5;
  const double dm_error =
      std::min<double>(track.width / plan_.dispersion.share_across(track.channels), plan_.chunk);
  return std::max(track.time_at(1) + tail + 3 * track.width + dm_error, kWarmUpWidths * track.width);
}

// Whether `weak` could be a ghost of `strong`.
bool PulseTracker::explains(const Pulse& strong, const Pulse& weak) const {
  // A seed in a sub-band may be the first part of a burst whose rest is still arriving.
  PulseTrack whole = strong.track;
  whole.channels = plan_.band();
  whole.width *= 2;
  const double whole_snr = strong.snr * std::sqrt(static_cast<double>(whole.channels.size()) /
                                                  static_cast<double>(strong.track.channels.size()));
  return whole_snr * coupling(plan_.dispersion, whole, weak.track) >
         std::sqrt(weak.valid_fraction) * std::max(1.5, 0.15 * weak.snr);
}

// Adds the cells' seeds to each beam's list. Returns how many seeds the budget dropped.
Index PulseTracker::admit(const std::vector<Survivor>& cells) {
  Index dropped = 0;
  auto rest = cells.begin();
  for (Index index = 0; index < std::ssize(beams_); ++index) {
    const auto end = std::ranges::lower_bound(cells, (index + 1) * plan_.sums.cells, {}, &Survivor::index);
    const std::vector<Pulse> pulses =
        seeds_of(plan_, {std::exchange(rest, end), end}, engine_.searched() - plan_.chunk);
    std::vector<Seed>& seeds = beams_[index].seeds;
    const std::vector<bool> admitted = within_budget(plan_, pulses, plan_.settings.max_seeds);
    for (std::size_t i = 0; i < pulses.size(); ++i) {
      if (admitted[i]) seeds.push_back({pulses[i]});
    }
    dropped += std::ranges::count(admitted, false);

    const Index room = kWaitingBudgets * plan_.settings.max_seeds;
    if (std::ssize(seeds) <= room) continue;
    const std::vector<bool> kept = within_budget(plan_, pulses_of(seeds), room);
    dropped += static_cast<Index>(
        std::erase_if(seeds, [&](const Seed& seed) { return !kept[&seed - seeds.data()]; }));
  }
  return dropped;
}

// Takes out of the beam's list the seeds to fit in this round: those that are ready, and that no stronger
// seed explains. Adds to `waiting` the strong unexplained seeds that cannot be fitted yet.
std::vector<PulseTracker::Seed> PulseTracker::choose_seeds(Beam& beam, std::vector<Pulse>& waiting) {
  std::ranges::stable_sort(beam.seeds, std::greater{}, [](const Seed& seed) { return seed.pulse.snr; });
  std::vector<Pulse> unexplained;
  std::vector<Seed> chosen;
  std::vector<Seed> rest;
  for (const Seed& seed : beam.seeds) {
    const Pulse& pulse = seed.pulse;
    const double waited = now_ - ready_time(pulse);
    const bool overdue = std::isfinite(waited) && waited > plan_.max_fit_delay + plan_.chunk;
    const bool stands_alone = overdue || std::ranges::none_of(unexplained, [&](const Pulse& other) {
                                return explains(other, pulse);
                              });
    if (stands_alone && unexplained.size() < kMostUnexplained) unexplained.push_back(pulse);
    const auto may_be_ghost = [&] {
      return std::ranges::any_of(beam.erased, [&](const Pulse& old) { return explains(old, pulse); });
    };
    // A strong seed with nothing erased near it would surely pass the screen.
    const bool promising = seed.screened || (pulse.snr > 1.5 * plan_.settings.snr &&
                                             beam.erased.size() < kMostUnexplained && !may_be_ghost());
    const bool fit_now = stands_alone && waited >= 0 && promising;
    (fit_now ? chosen : rest).push_back(seed);
    // Other beams' candidates are held for these.
    if (stands_alone && !fit_now && pulse.snr > plan_.settings.snr && (seed.screened || !may_be_ghost()))
      waiting.push_back(pulse);
  }
  beam.seeds = std::move(rest);

  const std::vector<bool> afforded = within_budget(plan_, pulses_of(chosen), beam.fits_left);
  std::vector<Seed> taken;
  for (std::size_t i = 0; i < chosen.size(); ++i) (afforded[i] ? taken : beam.seeds).push_back(chosen[i]);
  beam.fits_left -= std::ssize(taken);
  return taken;
}

// Notes a fit that is about to be erased, and adds it to `found` unless it is a remnant or below the DM
// range.
void PulseTracker::accept(const Seed& origin, const PulseFit& fit, std::vector<Pulse>& found) {
  Pulse pulse = fit.pulse;
  Beam& beam = beams_[pulse.beam];
  const bool interference = is_interference(plan_, pulse);
  pulse.remnant =
      std::ranges::any_of(beam.erased, [&](const Pulse& old) { return is_remnant(plan_, old, pulse); });
  const auto sibling = std::ranges::find_if(beam.erased, [&](const Pulse& old) {
    return is_interference(plan_, old) == interference && are_components(plan_, old, pulse);
  });
  pulse.leader = sibling == beam.erased.end() ? pulse.track : sibling->leader;
  if (!pulse.remnant) {
    if (!below_range(plan_, pulse.track)) found.push_back(pulse);
    if (interference) recent_[pulse.beam].add(blip_of(plan_.dispersion, pulse.track));
  }
  for (Seed& seed : beam.seeds) seed.screened = seed.screened && !explains(pulse, seed.pulse);
  beam.erased.push_back(pulse);

  // The fit may have left its seed for something brighter that crosses it, or for one of its components.
  if (origin.refits >= kMostRefits) return;
  if (share_inside(plan_, footprint(plan_, pulse), origin.pulse.track) < kMostlyErased)
    beam.seeds.push_back({origin.pulse, false, origin.refits + 1});
  for (const Pulse& neighbour : fit.neighbours) beam.seeds.push_back({neighbour, false, origin.refits});
}

// Decides on the fit of each chosen seed, strongest first. A fit is dropped, or goes back to the list to be
// tried later, or is erased from the history and added to `found`.
void PulseTracker::settle(std::span<const Seed> chosen, std::span<const PulseFit> fits,
                          std::vector<Pulse>& found) {
  std::vector<std::size_t> order(fits.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](std::size_t i) { return fits[i].pulse.snr; });
  std::vector<std::vector<Pulse>> stronger(beams_.size());
  std::vector<Erasure> erasures;
  for (const std::size_t i : order) {
    const Pulse& fit = fits[i].pulse;
    const Seed& origin = chosen[i];
    Beam& beam = beams_[fit.beam];
    const auto outshines = [&](const Seed& seed) {
      return seed.pulse.snr > (ready_time(seed.pulse) > now_ ? 1 : 3) * fit.snr && explains(seed.pulse, fit);
    };
    if (!passes(plan_, fit)) {
      // Seeds on nearly the same track would fail in the same way.
      std::erase_if(beam.seeds, [&](const Seed& seed) {
        return seed.pulse.snr <= origin.pulse.snr &&
               coupling(plan_.dispersion, origin.pulse.track, seed.pulse.track) > 0.7;
      });
    } else if (std::ranges::any_of(stronger[fit.beam],
                                   [&](const Pulse& other) { return explains(other, fit); })) {
      beam.seeds.push_back({origin.pulse, false, origin.refits});
    } else if (origin.refits < kMostRefits &&
               (ready_time(fit) > now_ || std::ranges::any_of(beam.seeds, outshines))) {
      beam.seeds.push_back({fit, true, origin.refits + 1});
      stronger[fit.beam].push_back(fit);
    } else {
      accept(origin, fits[i], found);
      stronger[fit.beam].push_back(fit);
      erasures.push_back(erasure_of(plan_, beam.erased.back()));
    }
  }
  engine_.erase(erasures);
}

// Screens the seeds that are ready, and drops those that have become too weak. Returns whether there were
// any.
bool PulseTracker::screen() {
  std::vector<Seed*> due;
  std::vector<Pulse> pulses;
  for (Beam& beam : beams_) {
    for (Seed& seed : beam.seeds) {
      if (seed.screened || ready_time(seed.pulse) > now_) continue;
      due.push_back(&seed);
      pulses.push_back(seed.pulse);
    }
  }
  const std::vector<Pulse> screened = screen_seeds(engine_, pulses);
  for (std::size_t i = 0; i < due.size(); ++i) {
    due[i]->pulse.snr = screened[i].snr;
    due[i]->screened = true;
  }
  for (Beam& beam : beams_)
    std::erase_if(beam.seeds,
                  [&](const Seed& seed) { return seed.screened && seed.pulse.snr < plan_.seed_snr; });
  return !due.empty();
}

std::optional<double> PulseTracker::erased_snr(Index beam, const PulseTrack& track) const {
  double share = 0;
  double snr = 0;
  for (const Pulse& old : beams_[beam].erased) {
    // The whole band is erased with a pulse, which says nothing of what lay outside the pulse's own.
    PulseTrack area = footprint(plan_, old);
    area.channels = old.track.channels;
    share += share_inside(plan_, area, track);
    snr += old.snr * coupling(plan_.dispersion, old.track, track);
  }
  return share > 0.4 ? std::optional(snr) : std::nullopt;
}

ChunkPulses PulseTracker::advance(const std::vector<Survivor>& cells, bool last) {
  ChunkPulses news{.dropped = admit(cells)};
  for (Beam& beam : beams_) {
    // Forgets the erased pulses that have had their last chance to cover another beam's burst.
    std::erase_if(beam.erased, [&](const Pulse& old) {
      return now_ > std::max(ready_time(old), kWarmUpWidths * plan_.max_width) + plan_.max_fit_delay +
                        2 * plan_.chunk;
    });
    beam.fits_left =
        last ? std::numeric_limits<Index>::max() : ceil_div(plan_.settings.max_seeds, kSeedsPerFit);
  }
  now_ = last ? std::numeric_limits<double>::infinity() : static_cast<double>(engine_.searched());
  for (int round = 0; last || round < kMostRounds; ++round) {
    std::vector<Seed> chosen;
    news.waiting.clear();
    for (Beam& beam : beams_) std::ranges::copy(choose_seeds(beam, news.waiting), std::back_inserter(chosen));
    settle(chosen, fit_pulses(engine_, pulses_of(chosen), recent_), news.found);
    if (!screen() && chosen.empty()) break;
  }
  return news;
}

}  // namespace beamsift
