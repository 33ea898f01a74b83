// The rounds in which signals are found and taken out of a plane. The thresholds here are judgements and not
// measurements. The scenes in tests/search/cases.cpp and interference.cpp hold them in place.

#include "pipeline/drift/fit/fit.hpp"

#include <set>

#include "pipeline/core/stopwatch.hpp"
#include "pipeline/samples/noise.hpp"

namespace beamsift {
namespace {

// Each round goes a factor of two down from the brightest signal, or one step along a chain of signals that
// cross each other. The limit bounds the time that a crowded tile takes. Seeds that remain count as dropped.
constexpr int kMaxRounds = 64;
// A seed under this share of the S/N of a neighbour may be its ghost, and waits for a later round. A higher
// value fits fewer ghosts, but takes more rounds.
constexpr float kWaitBelow = 0.5F;

// The state of one call of peel().
class Peeler {
 public:
  Peeler(DriftEngine& engine, const Tile& tile)
      : engine_(engine), plan_(engine.plan()), searched_(tile.searched.blocks(plan_.zone)) {
    mark(tile.searched);
  }

  std::vector<Removal> run(Findings& findings) {
    Stopwatch watch;
    for (int round = 0; !dirty_.empty(); ++round) {
      const std::vector<Index> zones(dirty_.begin(), dirty_.end());
      dirty_.clear();
      auto [seeds, dropped] = engine_.find_seeds(zones);
      findings.dropped += dropped;
      findings.times.search += watch.lap();
      if (round == kMaxRounds) {
        findings.dropped += std::ssize(seeds);
        break;
      }
      std::vector<Seed> waiting = hold_back_faint(seeds);
      std::vector<Hit> hits = refine(engine_, seeds);
      if (!take(hits, waiting)) {
        // Nothing changed, so waiting longer would not help.
        const std::vector<Hit> more = refine(engine_, waiting);
        hits.insert(hits.end(), more.begin(), more.end());
        waiting.clear();
        take(hits, waiting);
      }
      for (const Seed& seed : waiting) dirty_.insert(zone_of(seed.track));
      findings.times.refine += watch.lap();
    }
    return std::move(removals_);
  }

 private:
  Index zone_of(const Track& track) const {
    return std::clamp(floor_div(std::llround(track.middle), plan_.zone), searched_.begin, searched_.end - 1);
  }
  // Has those channels searched in the next round, if anything may still be found there.
  void mark(Range channels) {
    const Range zones = channels.blocks(plan_.zone).within(searched_);
    for (Index zone = zones.begin; zone < zones.end; ++zone) {
      if (engine_.may_seed(zone, channels)) dirty_.insert(zone);
    }
  }

  // Removes and returns the seeds that may be ghosts of a neighbour. A ghost crosses the neighbour's power.
  // That may be crooked or wide, so it can lie as far from the neighbour's seed as the widest box reaches.
  std::vector<Seed> hold_back_faint(std::vector<Seed>& seeds) const {
    ByMiddle<Seed> all;
    for (const Seed& seed : seeds) all.emplace(seed.track.middle, seed);
    const auto faint = std::stable_partition(seeds.begin(), seeds.end(), [&](const Seed& seed) {
      return std::ranges::none_of(near_track(all, seed.track, plan_.reach), [&](const auto& entry) {
        const Seed& other = entry.second;
        return seed.snr < kWaitBelow * other.snr && closest(seed.track, other.track, plan_.from_middle(0),
                                                            plan_.from_middle(plan_.tree.spectra - 1)) <=
                                                        contact(seed.track, other.track) + plan_.max_width;
      });
    });
    std::vector<Seed> waiting(faint, seeds.end());
    seeds.erase(faint, seeds.end());
    return waiting;
  }

  // An impulse is removed from its own spectrum only, since a tone may run through it. Any other
  // signal may go on faintly where it seems to be off.
  Range removed_rows(const Hit& hit) const { return hit.impulse ? hit.rows : Range{0, plan_.tree.spectra}; }

  // Whether removing `stronger` could change the measurement of `hit`.
  bool touches(const Hit& hit, const Hit& stronger) const {
    const Range rows = removed_rows(hit).within(removed_rows(stronger));
    return !rows.empty() && closest(hit.track, stronger.track, plan_.from_middle(rows.begin),
                                    plan_.from_middle(rows.end - 1)) <= contact(hit.track, stronger.track);
  }

  // Whether `hit` stays in contact with a removed signal from start to end, which makes it that signal's
  // wing. A narrow tone on top of a wide signal is no wing if it slips against that signal by over 1.5
  // channels and half its own width.
  bool clings(const Hit& hit, const Hit& taken) const {
    const double slip =
        std::abs(hit.track.rate - taken.track.rate) * static_cast<double>(hit.rows.size() - 1);
    if (taken.track.wide() && !hit.track.wide() && !hit.stationary && slip > 1.5 + 0.5 * hit.track.width)
      return false;
    return hit.rows.within(removed_rows(taken)) == hit.rows &&
           farthest(hit.track, taken.track, plan_.from_middle(hit.rows.begin),
                    plan_.from_middle(hit.rows.end - 1)) <= contact(hit.track, taken.track);
  }

  // Takes the hits out of the plane. Faint wide signals are subtracted, and all others are blanked.
  void remove(const std::vector<Hit>& hits) {
    const auto noise_growth = static_cast<float>(std::sqrt(2 / degrees_of_freedom(plan_.header)));
    std::vector<Blank> blanks;
    std::vector<Pedestal> pedestals;
    for (const Hit& hit : hits) {
      const Blank margins =
          engine_.box_around(hit.track, blanked_half_width(hit.track) + 0.5, removed_rows(hit));
      // Close to Pedestal::kTooBright, noise would have some rows subtracted and others blanked, which cuts a
      // tone on top into pieces. So a steady signal is blanked whole from a lower brightness on.
      constexpr double kBlankedSigmas = 0.7 * Pedestal::kTooBright;
      const double sigmas =
          hit.snr / std::sqrt(hit.track.width * hit.valid_fraction * static_cast<double>(hit.rows.size()));
      const bool bright = hit.rows.size() == plan_.tree.spectra && sigmas > kBlankedSigmas;
      if (hit.track.wide() && !hit.impulse && !bright) {
        pedestals.push_back(
            {engine_.box_around(hit.track, hit.track.width / 2, removed_rows(hit)), margins, noise_growth});
      } else {
        blanks.push_back(margins);
      }
    }
    engine_.blank(blanks);
    engine_.subtract(pedestals);
  }

  // Removes the hits that no stronger hit or waiting seed touches, and has the surroundings of all hits
  // searched again. Returns false if it removed none.
  bool take(std::vector<Hit>& hits, const std::vector<Seed>& waiting) {
    std::ranges::stable_sort(hits, std::greater{}, &Hit::snr);
    ByMiddle<Hit> rivals;
    for (const Seed& seed : waiting) {
      rivals.emplace(seed.track.middle,
                     Hit{.track = seed.track, .snr = seed.snr, .rows = {0, plan_.tree.spectra}});
    }
    std::vector<Hit> removed;
    for (const Hit& hit : hits) {
      const bool free = std::ranges::none_of(
          near_track(rivals, hit.track, plan_.reach),
          [&](const auto& rival) { return rival.second.snr >= hit.snr && touches(hit, rival.second); });
      rivals.emplace(hit.track.middle, hit);
      mark(Range{0, 1}.shifted(std::llround(hit.track.middle)).widened(plan_.reach));
      if (!free) continue;
      const bool wing = std::ranges::any_of(near_track(taken_, hit.track, plan_.reach),
                                            [&](const auto& taken) { return clings(hit, taken.second); });
      removals_.push_back({hit, wing});
      taken_.emplace(hit.track.middle, hit);
      removed.push_back(hit);
    }
    remove(removed);
    return !removed.empty();
  }

  DriftEngine& engine_;
  const DriftPlan& plan_;

  Range searched_;         // zones
  std::set<Index> dirty_;  // zones to search in the next round
  ByMiddle<Hit> taken_;
  std::vector<Removal> removals_;
};

}  // namespace

std::vector<Removal> peel(DriftEngine& engine, const Tile& tile, Findings& findings) {
  return Peeler(engine, tile).run(findings);
}

}  // namespace beamsift
