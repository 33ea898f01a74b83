#include "pipeline/pulse/fit/tracker.hpp"

#include <limits>
#include <numeric>

#include "pipeline/pulse/fit/evidence.hpp"
#include "pipeline/pulse/fit/fit.hpp"
#include "pipeline/pulse/fit/footprint.hpp"
#include "pipeline/pulse/fit/ghosts.hpp"

namespace beamsift {
namespace {

// These bound the work of a chunk. What they put off waits for the next.
constexpr int kMostRounds = 12;
constexpr std::size_t kMostUnexplained = 128;
constexpr Index kSeedsPerFit = 4;
constexpr int kMostRefits = 4;
constexpr Index kWaitingBudgets = 8;
// A round bets on this many seeds for each fit that failed in the last, so a chain takes a logarithmic number
// of rounds.
constexpr Index kBetsPerFailure = 2;
// A seed with this share of its track erased has little left to show. The value is a judgement.
constexpr double kMostlyErased = 0.7;

// A fit is free to leave the DM range, so that interference is seen for what it is.
bool below_range(const PulsePlan& plan, const PulseTrack& track) {
  const double resolution = track.width / plan.dispersion.share_across(track.channels);
  return track.delay + resolution / 2 < plan.dispersion.delay_of(plan.settings.dm_min);
}

}  // namespace

PulseTracker::PulseTracker(PulseEngine& engine)
    : engine_(engine),
      plan_(engine.plan()),
      beams_(engine.beams(), Beam{.seeds_left = kWaitingBudgets * plan_.settings.max_seeds}),
      recent_(engine.beams(), Recurrence(plan_)) {}

// A seed that would blur if it waited any longer stops waiting for the pulses that it can hide from. It is
// screened again, which no ghost survives.
void PulseTracker::end_long_waits() {
  for (Beam& beam : beams_) {
    for (Seed& seed : beam.seeds) {
      if (seed.screened && ready_time(plan_, seed.pulse) <= now_ && would_blur(plan_, seed.pulse, now_) &&
          hide_crossings(plan_, beam.waiting, now_, seed.pulse))
        seed.screened = false;
    }
  }
}

// Whether a stronger seed, whose track is still arriving, could explain the fit. A seed that may be the ghost
// of another such seed does not count.
bool PulseTracker::is_outshone_later(const Beam& beam, const Pulse& fit) const {
  const auto outshines = [this](const Seed& seed, const Pulse& weak) {
    return seed.pulse.snr > weak.snr && explains(plan_, seed.pulse, weak) &&
           ready_time(plan_, seed.pulse) > now_;
  };
  return std::ranges::any_of(beam.seeds, [&](const Seed& seed) {
    return outshines(seed, fit) &&
           std::ranges::none_of(beam.seeds, [&](const Seed& other) { return outshines(other, seed.pulse); });
  });
}

// Adds the fresh seeds to each beam's list. Returns how many seeds the budget dropped. One bright packet can
// have more ghosts than a chunk's budget, so a beam may save up as many seeds as may be waiting.
Index PulseTracker::admit(const BeamSeeds& fresh) {
  const Index room = kWaitingBudgets * plan_.settings.max_seeds;
  Index dropped = 0;
  for (Index index = 0; index < std::ssize(beams_); ++index) {
    const std::vector<Pulse>& pulses = fresh[index];
    Beam& beam = beams_[index];
    std::vector<Seed>& seeds = beam.seeds;
    beam.seeds_left = std::min(room, beam.seeds_left + plan_.settings.max_seeds);
    const std::vector<bool> admitted = within_budget(plan_, pulses, beam.seeds_left);
    for (std::size_t i = 0; i < pulses.size(); ++i) {
      if (admitted[i]) seeds.push_back({pulses[i]});
    }
    beam.seeds_left -= std::ranges::count(admitted, true);
    dropped += std::ranges::count(admitted, false);

    if (std::ssize(seeds) <= room) continue;
    const std::vector<bool> kept = within_budget(plan_, pulses_of(seeds), room);
    dropped += static_cast<Index>(
        std::erase_if(seeds, [&](const Seed& seed) { return !kept[&seed - seeds.data()]; }));
  }
  return dropped;
}

// Whether one of the `stronger` seeds, which stand alone and come strongest first, could explain this one.
bool PulseTracker::is_explained(Seed& seed, std::span<const Seed* const> stronger) const {
  const auto last_time = std::ranges::lower_bound(stronger, seed.explained_by, std::greater{},
                                                  [](const Seed* other) { return other->pulse.snr; });
  if (seed.explained_by > 0 && last_time != stronger.end() &&
      explains(plan_, (*last_time)->pulse, seed.pulse))
    return true;
  const auto found = std::ranges::find_if(stronger, [&](const Seed* other) {
    return !(seed.stood_alone && other->was_compared) && explains(plan_, other->pulse, seed.pulse);
  });
  seed.explained_by = found == stronger.end() ? 0 : (*found)->pulse.snr;
  return found != stronger.end();
}

// Takes out of the beam's list the seeds to fit in this round: those that are ready, and that no stronger
// seed explains. Also sets the beam's `waiting`.
std::vector<PulseTracker::Seed> PulseTracker::choose_seeds(Beam& beam) {
  std::vector<std::pair<double, Index>> order;  // strongest first
  order.reserve(beam.seeds.size());
  for (const Seed& seed : beam.seeds) order.emplace_back(-seed.pulse.snr, std::ssize(order));
  std::ranges::sort(order);
  std::vector<const Seed*> unexplained;
  std::vector<const Pulse*> doomed;  // the seeds that are bet on
  std::vector<Seed> chosen;
  std::vector<bool> leaves(beam.seeds.size());
  beam.waiting.clear();
  // A seed that can neither be chosen nor be waited for matters only if it explains a weaker one that can.
  const auto matters = [&](const Seed& seed) {
    return seed.pulse.snr > plan_.settings.snr || (seed.screened && ready_time(plan_, seed.pulse) <= now_);
  };
  for (; !order.empty() && !matters(beam.seeds[order.back().second]); order.pop_back())
    beam.seeds[order.back().second].stood_alone = false;
  for (const auto& [rank, index] : order) {
    Seed& seed = beam.seeds[index];
    const Pulse& pulse = seed.pulse;
    const double waited = now_ - ready_time(plan_, pulse);
    const bool overdue = std::isfinite(waited) && waited > plan_.max_fit_delay + plan_.chunk;
    seed.stood_alone = !overdue && !is_explained(seed, unexplained);
    if (!overdue && !seed.stood_alone) continue;
    if (std::ranges::any_of(doomed, [&](const Pulse* other) { return fails_with(plan_, *other, pulse); }))
      continue;
    const auto may_be_ghost = [&] {
      return std::ranges::any_of(beam.erased, [&](const Pulse& old) { return explains(plan_, old, pulse); });
    };
    // A strong seed with nothing erased near it would surely pass the screen.
    const auto promising = [&] {
      return seed.screened || (pulse.snr > 1.5 * plan_.settings.snr &&
                               beam.erased.size() < kMostUnexplained && !may_be_ghost());
    };
    leaves[index] = waited >= 0 && now_ > seed.put_off_at && promising();
    if (leaves[index]) {
      const bool early =
          std::ranges::any_of(doomed, [&](const Pulse* other) { return explains(plan_, *other, pulse); });
      chosen.push_back({.pulse = pulse, .screened = seed.screened, .refits = seed.refits, .early = early});
    } else if (pulse.snr > plan_.settings.snr && (seed.screened || !may_be_ghost())) {
      beam.waiting.push_back(pulse);  // other beams' candidates are held for these
    }
    if (leaves[index] && std::ssize(doomed) < beam.bets) {
      doomed.push_back(&pulse);
    } else if (unexplained.size() < kMostUnexplained) {
      unexplained.push_back(&seed);
    }
  }
  for (Seed& seed : beam.seeds) seed.was_compared = false;
  for (const Seed* seed : unexplained) beam.seeds[seed - beam.seeds.data()].was_compared = true;
  std::erase_if(beam.seeds, [&](const Seed& seed) { return leaves[&seed - beam.seeds.data()]; });

  const std::vector<bool> afforded = within_budget(plan_, pulses_of(chosen), beam.fits_left);
  std::vector<Seed> granted;
  for (std::size_t i = 0; i < chosen.size(); ++i) (afforded[i] ? granted : beam.seeds).push_back(chosen[i]);
  beam.fits_left -= std::ssize(granted);
  beam.changed = !granted.empty();
  beam.bets = kBetsPerFailure * std::ssize(granted);
  return granted;
}

// Notes a fit that is about to be erased, and adds it to `found` unless it is a remnant or below the DM
// range.
void PulseTracker::accept(const Seed& origin, const PulseFit& fit, std::vector<Pulse>& found) {
  Pulse pulse = fit.pulse;
  Beam& beam = beams_[pulse.beam];
  const bool interference = is_interference(plan_, pulse);
  pulse.remnant =
      std::ranges::any_of(beam.erased, [&](const Pulse& old) { return is_remnant(plan_, old, pulse); }) ||
      is_between_remnants(plan_, beam.erased, pulse);
  const auto sibling = std::ranges::find_if(beam.erased, [&](const Pulse& old) {
    return is_interference(plan_, old) == interference && are_components(plan_, old, pulse);
  });
  pulse.leader = sibling == beam.erased.end() ? pulse.track : sibling->leader;
  if (!pulse.remnant) {
    if (!below_range(plan_, pulse.track)) found.push_back(pulse);
    if (interference) recent_[pulse.beam].add(blip_of(plan_.dispersion, pulse.track));
  }
  for (Seed& seed : beam.seeds) seed.screened = seed.screened && !explains(plan_, pulse, seed.pulse);
  beam.erased.push_back(pulse);

  // The fit may have left its seed for something brighter that crosses it, or for one of its components.
  if (origin.refits >= kMostRefits) return;
  if (share_inside(plan_, footprint(plan_, pulse), origin.pulse.track) < kMostlyErased)
    beam.seeds.push_back({origin.pulse, false, origin.refits + 1});
  for (const Pulse& neighbour : fit.neighbours) beam.seeds.push_back({neighbour, false, origin.refits});
}

// Decides on the fit of each chosen seed, strongest first. A fit is dropped, or goes back to the list to be
// tried later, or is added to `found`. Returns what must be erased for those.
std::vector<Erasure> PulseTracker::settle(std::span<const Seed> chosen, std::span<const PulseFit> fits,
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
    const auto far_outshines = [&](const Seed& seed) {
      return seed.pulse.snr > 3 * fit.snr && explains(plan_, seed.pulse, fit) &&
             ready_time(plan_, seed.pulse) <= now_;
    };
    const bool may_wait = origin.refits < kMostRefits;
    const auto outshone = [&](const Pulse& weak) {
      return std::ranges::any_of(stronger[fit.beam],
                                 [&](const Pulse& other) { return disturbs(plan_, other, weak); });
    };
    // To hide channels costs S/N. It is worth that if the fit cannot wait again, or if the light in them may
    // have made it look narrowband.
    const auto is_spoilt = [&] {
      return lost_to_narrowband(fit) || (origin.refits + 1 == kMostRefits && is_outshone_later(beam, fit));
    };
    if (passes(plan_, fit)) beam.bets = 0;
    // If a bet is lost, the early seed goes back to wait its turn.
    const bool too_early = origin.early && outshone(origin.pulse);
    if (!too_early && !passes(plan_, fit)) {
      std::erase_if(beam.seeds,
                    [&](const Seed& seed) { return fails_with(plan_, origin.pulse, seed.pulse); });
    } else if (too_early || fits[i].outshone || outshone(fit)) {
      beam.seeds.push_back({origin.pulse, false, origin.refits});
    } else if (Pulse retry = fit;
               may_wait && is_spoilt() && hide_crossings(plan_, beam.waiting, now_, retry)) {
      beam.seeds.push_back({retry, true, origin.refits + 1});
      stronger[fit.beam].push_back(fit);
    } else if (may_wait && (ready_time(plan_, fit) > now_ || is_outshone_later(beam, fit))) {
      // In red noise a fit is weaker than its seed. It keeps the seed's S/N while it waits for the next
      // chunk, or the pulse's other seeds would outrank it, and each be fitted in turn.
      beam.seeds.push_back({fit, true, origin.refits + 1, now_});
      beam.seeds.back().pulse.snr = std::max(fit.snr, origin.pulse.snr);
      stronger[fit.beam].push_back(fit);
    } else if (may_wait && std::ranges::any_of(beam.seeds, far_outshines)) {
      beam.seeds.push_back({fit, true, origin.refits + 1});
      stronger[fit.beam].push_back(fit);
    } else {
      accept(origin, fits[i], found);
      stronger[fit.beam].push_back(fit);
      erasures.push_back(erasure_of(plan_, beam.erased.back()));
    }
  }
  return erasures;
}

// Screens the seeds that have arrived in their own band, and drops those that have become too weak. Returns
// whether there were any. A ghost that stayed until its whole track had arrived would make real pulses wait.
bool PulseTracker::screen() {
  // So many seeds are screened together. More would take memory that no cache holds, and save few waits.
  constexpr Index kScreenedTogether = 1024;
  std::vector<Seed*> due;
  for (Beam& beam : beams_) {
    for (Seed& seed : beam.seeds) {
      if (seed.screened ||
          ready_time(plan_, seed.pulse, plan_.dispersion.share(seed.pulse.track.channels.begin)) > now_)
        continue;
      due.push_back(&seed);
      beam.changed = true;
    }
  }
  std::vector<PulseFit> fits;
  for (Index first = 0; first < std::ssize(due); first += kScreenedTogether) {
    const auto some = std::span(due).subspan(first, std::min(kScreenedTogether, std::ssize(due) - first));
    fits.clear();
    for (const Seed* seed : some) fits.emplace_back(seed->pulse);
    screen_seeds(engine_, fits);
    for (std::size_t i = 0; i < some.size(); ++i) {
      some[i]->pulse.snr = fits[i].pulse.snr;
      some[i]->screened = true;
      some[i]->stood_alone = some[i]->was_compared = false;
    }
  }
  for (Beam& beam : beams_)
    std::erase_if(beam.seeds,
                  [&](const Seed& seed) { return seed.screened && seed.pulse.snr < plan_.screen_snr; });
  return !due.empty();
}

// Forgets the erased pulses that have had their last chance to cover another beam's burst.
void PulseTracker::forget_erased() {
  for (Beam& beam : beams_) {
    std::erase_if(beam.erased, [&](const Pulse& old) {
      return now_ > std::max(ready_time(plan_, old), kWarmUpWidths * plan_.max_width) + plan_.max_fit_delay +
                        3 * plan_.chunk;
    });
  }
}

ChunkPulses PulseTracker::advance(const BeamSeeds& fresh, bool last, const BeforeErasing& before_erasing) {
  ChunkPulses news{.dropped = admit(fresh)};
  for (Beam& beam : beams_) {
    beam.changed = true;
    beam.bets = 0;
    beam.fits_left =
        last ? std::numeric_limits<Index>::max() : ceil_div(plan_.settings.max_seeds, kSeedsPerFit);
  }
  now_ = last ? std::numeric_limits<double>::infinity() : static_cast<double>(engine_.searched());
  for (int round = 0; last || round < kMostRounds; ++round) {
    std::vector<Seed> chosen;
    for (Beam& beam : beams_) {
      if (beam.changed) std::ranges::copy(choose_seeds(beam), std::back_inserter(chosen));
    }
    if (round == 0) end_long_waits();
    const std::vector<PulseFit> fits = fit_pulses(engine_, pulses_of(chosen), recent_);
    if (const std::vector<Erasure> erasures = settle(chosen, fits, news.found); !erasures.empty()) {
      before_erasing(erasures);
      engine_.erase(erasures);
    }
    if (!screen() && chosen.empty()) break;
  }
  for (const Beam& beam : beams_) std::ranges::copy(beam.waiting, std::back_inserter(news.waiting));
  if (!last) forget_erased();
  return news;
}

}  // namespace beamsift
