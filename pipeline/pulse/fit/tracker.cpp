#include "pipeline/pulse/fit/tracker.hpp"

#include <limits>
#include <numeric>

#include "pipeline/pulse/first_pass/seeds.hpp"
#include "pipeline/pulse/fit/fit.hpp"

namespace beamsift {
namespace {

// These bound the work of a span. What they put off waits for the next.
constexpr int kMostRounds = 12;
constexpr std::size_t kMostHeads = 128;
constexpr Index kSeedsPerFit = 4;
constexpr int kMostRefits = 4;
constexpr Index kWaitingBudgets = 8;

// The track with all that a pulse leaves above the noise: the wings of a Gaussian ahead of it, and a
// scattering tail behind. A burst may be too faint to fit outside its band and still be there.
PulseTrack footprint(const PulsePlan& plan, const Pulse& pulse) {
  const PulseTrack& track = pulse.track;
  const double brightness = std::log(std::max(1.0, pulse.snr / 4));
  const double ahead = (0.5 + 0.25 * brightness) * track.width + 0.5;
  const double behind = (0.5 + 0.6 * brightness) * track.width + 0.5;
  const Index margin =
      pulse.shape != PulseShape::narrowband ? plan.header.channels : track.channels.size() / 2;
  return {track.time + (behind - ahead) / 2, track.sweep, ahead + behind,
          track.channels.widened(margin).within(plan.band())};
}

Erasure erasure_of(const PulsePlan& plan, const Pulse& pulse) {
  const PulseTrack area = footprint(plan, pulse);
  return {area.time - area.width / 2,
          area.time + area.width / 2,
          area.sweep,
          static_cast<int>(pulse.beam),
          std::max(0, std::ilogb(pulse.track.width / 4)),
          static_cast<int>(area.channels.begin),
          static_cast<int>(area.channels.end)};
}

// The share of `track` that lies in `area`.
double share_inside(const PulsePlan& plan, const PulseTrack& area, const PulseTrack& track) {
  return coupling(plan.dispersion, area, track) *
         std::sqrt(static_cast<double>(area.channels.size()) * area.width /
                   (static_cast<double>(track.channels.size()) * track.width));
}

// Whether `weak` is what the erasure of `strong` left: a faint rim, a tail as wide as the pulse, or more of a
// burst that is beyond the limit on width or DM.
bool is_remnant(const PulsePlan& plan, const Pulse& strong, const Pulse& weak) {
  if (at_dm_limit(plan, strong.track) && at_dm_limit(plan, weak.track))
    return std::abs(weak.track.time - strong.track.time) < plan.max_sweep / 2;
  const bool wide = 2 * weak.track.width > strong.track.width;
  const bool too_wide = std::min(weak.track.width, strong.track.width) > 0.75 * plan.max_width;
  if (!too_wide && weak.snr > (wide ? 0.7 : 0.15) * strong.snr) return false;
  PulseTrack rim = footprint(plan, strong);
  rim.width += 2 * weak.track.width;
  rim.time += weak.track.width / 2;
  return share_inside(plan, rim, weak.track) > 0.5;
}

// A fit is free to leave the DM range, so that interference is seen for what it is.
bool below_range(const PulsePlan& plan, const PulseTrack& track) {
  const double resolution = track.width / plan.dispersion.share_across(track.channels);
  return track.sweep + resolution / 2 < plan.dispersion.sweep_of(plan.settings.dm_min);
}

}  // namespace

// The whole band, the noise after it, and at the start of an observation enough noise at all.
double PulseTracker::ready_time(const Pulse& pulse) const {
  const PulseTrack& track = pulse.track;
  const PulseTrack area = footprint(plan_, pulse);
  const double dm_error =
      std::min<double>(track.width / plan_.dispersion.share_across(track.channels), plan_.span);
  return std::max(area.time_at(1) + area.width / 2 + 3 * track.width + dm_error, kWarmUpWidths * track.width);
}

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

void PulseTracker::admit(const std::vector<Survivor>& cells) {
  auto rest = cells.begin();
  for (Index index = 0; index < std::ssize(beams_); ++index) {
    const auto end = std::ranges::lower_bound(cells, (index + 1) * plan_.rows.cells, {}, &Survivor::index);
    std::vector<Pulse> pulses =
        seeds_of(plan_, {std::exchange(rest, end), end}, engine_.searched() - plan_.span);
    std::vector<Seed>& seeds = beams_[index].seeds;
    const std::vector<bool> admitted = within_budget(plan_, pulses, plan_.settings.max_seeds);
    for (std::size_t i = 0; i < pulses.size(); ++i) {
      if (admitted[i]) seeds.push_back({pulses[i]});
    }
    dropped_ += std::ranges::count(admitted, false);

    const Index room = kWaitingBudgets * plan_.settings.max_seeds;
    if (std::ssize(seeds) <= room) continue;
    pulses.resize(seeds.size());
    std::ranges::transform(seeds, pulses.begin(), &Seed::pulse);
    const std::vector<bool> kept = within_budget(plan_, pulses, room);
    dropped_ += static_cast<Index>(
        std::erase_if(seeds, [&](const Seed& seed) { return !kept[&seed - seeds.data()]; }));
  }
}

// Heads are the seeds that no stronger head explains. Leaders are the heads that can be fitted now.
std::vector<PulseTracker::Seed> PulseTracker::take_leaders(Beam& beam, std::vector<Pulse>& waiting) {
  std::ranges::stable_sort(beam.seeds, std::greater{}, [](const Seed& seed) { return seed.pulse.snr; });
  std::vector<Pulse> heads;
  std::vector<Seed> leaders;
  std::vector<Seed> rest;
  for (const Seed& seed : beam.seeds) {
    const Pulse& pulse = seed.pulse;
    const double waited = now_ - ready_time(pulse);
    const bool overdue = std::isfinite(waited) && waited > plan_.max_fit_sweep + plan_.span;
    const bool head =
        overdue || std::ranges::none_of(heads, [&](const Pulse& other) { return explains(other, pulse); });
    if (head && heads.size() < kMostHeads) heads.push_back(pulse);
    const auto may_be_ghost = [&] {
      return std::ranges::any_of(beam.erased, [&](const Pulse& old) { return explains(old, pulse); });
    };
    // A strong seed with nothing erased near it would surely pass the screen.
    const bool promising = seed.screened || (pulse.snr > 1.5 * plan_.settings.snr &&
                                             beam.erased.size() < kMostHeads && !may_be_ghost());
    const bool leads = head && waited >= 0 && promising;
    (leads ? leaders : rest).push_back(seed);
    // Other beams' lines are held for these.
    if (head && !leads && pulse.snr > plan_.settings.snr && (seed.screened || !may_be_ghost()))
      waiting.push_back(pulse);
  }
  beam.seeds = std::move(rest);

  std::vector<Pulse> pulses(leaders.size());
  std::ranges::transform(leaders, pulses.begin(), &Seed::pulse);
  const std::vector<bool> afforded = within_budget(plan_, pulses, beam.fits_left);
  std::vector<Seed> chosen;
  for (std::size_t i = 0; i < leaders.size(); ++i) (afforded[i] ? chosen : beam.seeds).push_back(leaders[i]);
  beam.fits_left -= std::ssize(chosen);
  return chosen;
}

void PulseTracker::settle(std::span<const Seed> leaders, std::span<const Pulse> fits,
                          std::vector<Pulse>& found) {
  std::vector<std::size_t> order(fits.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](std::size_t i) { return fits[i].snr; });
  std::vector<std::vector<Pulse>> stronger(beams_.size());
  std::vector<Erasure> erasures;
  for (const std::size_t i : order) {
    const Pulse& fit = fits[i];
    const Seed& leader = leaders[i];
    Beam& beam = beams_[fit.beam];
    const auto any_of = [](const std::vector<Pulse>& pulses, const auto& test) {
      return std::ranges::any_of(pulses, test);
    };
    const auto outshines = [&](const Seed& seed) {
      return seed.pulse.snr > (ready_time(seed.pulse) > now_ ? 1 : 3) * fit.snr && explains(seed.pulse, fit);
    };
    if (!passes(plan_, fit)) {
      // Seeds on nearly the same track would fail in the same way.
      std::erase_if(beam.seeds, [&](const Seed& seed) {
        return seed.pulse.snr <= leader.pulse.snr &&
               coupling(plan_.dispersion, leader.pulse.track, seed.pulse.track) > 0.7;
      });
    } else if (any_of(stronger[fit.beam], [&](const Pulse& other) { return explains(other, fit); })) {
      beam.seeds.push_back({leader.pulse, false, leader.refits});
    } else if (leader.refits < kMostRefits &&
               (ready_time(fit) > now_ || std::ranges::any_of(beam.seeds, outshines))) {
      beam.seeds.push_back({fit, true, leader.refits + 1});
      stronger[fit.beam].push_back(fit);
    } else {
      const bool remnant = any_of(beam.erased, [&](const Pulse& old) { return is_remnant(plan_, old, fit); });
      if (!remnant && !below_range(plan_, fit.track)) found.push_back(fit);
      for (Seed& seed : beam.seeds) seed.screened = seed.screened && !explains(fit, seed.pulse);
      beam.erased.push_back(fit);
      stronger[fit.beam].push_back(fit);
      erasures.push_back(erasure_of(plan_, fit));
    }
  }
  engine_.erase(erasures);
}

// Returns whether there was any seed to screen.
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
  const std::vector<double> snrs = screen_seeds(engine_, pulses);
  for (std::size_t i = 0; i < due.size(); ++i) {
    due[i]->pulse.snr = snrs[i];
    due[i]->screened = true;
  }
  for (Beam& beam : beams_)
    std::erase_if(beam.seeds,
                  [&](const Seed& seed) { return seed.screened && seed.pulse.snr < plan_.seed_snr; });
  return !snrs.empty();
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

SpanPulses PulseTracker::advance(bool last) {
  // These have had their last chance to cover another beam's burst.
  for (Beam& beam : beams_) {
    std::erase_if(beam.erased, [&](const Pulse& old) {
      return now_ > std::max(ready_time(old), kWarmUpWidths * plan_.max_width) + plan_.max_fit_sweep +
                        2 * plan_.span;
    });
  }
  now_ = last ? std::numeric_limits<double>::infinity() : static_cast<double>(engine_.searched());
  for (Beam& beam : beams_)
    beam.fits_left =
        last ? std::numeric_limits<Index>::max() : ceil_div(plan_.settings.max_seeds, kSeedsPerFit);
  SpanPulses news;
  for (int round = 0; last || round < kMostRounds; ++round) {
    std::vector<Seed> leaders;
    news.waiting.clear();
    for (Beam& beam : beams_)
      std::ranges::copy(take_leaders(beam, news.waiting), std::back_inserter(leaders));
    std::vector<Pulse> seeds(leaders.size());
    std::ranges::transform(leaders, seeds.begin(), &Seed::pulse);
    settle(leaders, fit_pulses(engine_, seeds), news.found);
    if (!screen() && leaders.empty()) break;
  }
  return news;
}

}  // namespace beamsift
