#include "pipeline/drift/peel.hpp"

#include <map>
#include <set>

#include "pipeline/drift/refine.hpp"

namespace beamsift {
namespace {

// Each round goes a factor of two down from the brightest signal, or one step along a chain of
// signals that cross each other.
constexpr int kMaxRounds = 64;
constexpr float kWaitBelow = 0.5F;

using HitsByMiddle = std::multimap<double, Hit>;

// A tone also leaks into the channel on each side of its box.
double blanked_half_width(const Track& track) { return 0.55 * track.width + 1; }

class Peeler {
 public:
  Peeler(DriftEngine& engine, const Tile& tile)
      : engine_(engine), plan_(engine.plan()), tile_(tile), searched_(tile.searched.blocks(plan_.zone)) {
    mark(searched_);
  }

  Peeled run(StageTimes& times) {
    Stopwatch watch;
    for (int round = 0; !dirty_.empty(); ++round) {
      const std::vector<Index> zones(dirty_.begin(), dirty_.end());
      dirty_.clear();
      std::vector<Seed> seeds = engine_.find_seeds(zones, result_.dropped);
      times.search += watch.lap();
      if (round == kMaxRounds) {
        result_.dropped += std::ssize(seeds);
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
      times.refine += watch.lap();
    }
    return std::move(result_);
  }

 private:
  Index zone_of(const Track& track) const {
    return std::clamp(floor_div(std::llround(track.middle), plan_.zone), searched_.begin, searched_.end - 1);
  }
  Range zones_near(const Track& track) const {
    const Index middle = std::llround(track.middle);
    return Range{middle, middle + 1}.widened(plan_.reach).blocks(plan_.zone).within(searched_);
  }
  void mark(Range zones) {
    for (Index zone = zones.begin; zone < zones.end; ++zone) dirty_.insert(zone);
  }
  double offset(Index row) const { return static_cast<double>(row) - engine_.plane().middle_row(); }

  // Removes and returns the seeds that are faint enough to be ghosts of a neighbour.
  std::vector<Seed> hold_back_faint(std::vector<Seed>& seeds) const {
    std::vector<float> brightest(searched_.size());
    for (const Seed& seed : seeds) {
      const Range zones = zones_near(seed.track).shifted(-searched_.begin);
      for (Index i = zones.begin; i < zones.end; ++i) brightest[i] = std::max(brightest[i], seed.snr);
    }
    const auto faint = std::stable_partition(seeds.begin(), seeds.end(), [&](const Seed& seed) {
      return seed.snr >= kWaitBelow * brightest[zone_of(seed.track) - searched_.begin];
    });
    std::vector<Seed> waiting(faint, seeds.end());
    seeds.erase(faint, seeds.end());
    return waiting;
  }

  template <class Test>
  bool any_near(const HitsByMiddle& others, const Hit& hit, const Test& test) const {
    const auto reach = static_cast<double>(plan_.reach);
    return std::any_of(others.lower_bound(hit.track.middle - reach),
                       others.upper_bound(hit.track.middle + reach),
                       [&](const auto& other) { return test(other.second); });
  }

  // Centres closer than this leave no clear channels between `hit` and the blank over `stronger`.
  static double contact(const Hit& hit, const Hit& stronger) {
    return blanked_half_width(stronger.track) + 0.75 * hit.track.width + 1.5;
  }

  bool touches(const Hit& hit, const Hit& stronger) const {
    const Range rows = hit.rows.within(stronger.rows);
    return !rows.empty() && closest(hit.track, stronger.track, offset(rows.begin), offset(rows.end - 1)) <=
                                contact(hit, stronger);
  }

  // A hit that clings to a taken signal from start to end is that signal's wing.
  bool clings(const Hit& hit, const Hit& taken) const {
    return hit.rows.within(taken.rows) == hit.rows &&
           farthest(hit.track, taken.track, offset(hit.rows.begin), offset(hit.rows.end - 1)) <=
               contact(hit, taken);
  }

  Blank blank_over(const Hit& hit) const {
    const double column = hit.track.middle - static_cast<double>(engine_.first_channel());
    const double half = blanked_half_width(hit.track);
    return {static_cast<int>(std::floor(column - half + 0.5)),
            static_cast<int>(std::floor(column + half + 1.5)), static_cast<int>(hit.rows.begin),
            static_cast<int>(hit.rows.end), static_cast<float>(hit.track.rate)};
  }

  // Takes the hits that nothing stronger touches; the others are searched for again. False if none.
  bool take(std::vector<Hit>& hits, const std::vector<Seed>& waiting) {
    std::ranges::stable_sort(hits, std::greater{}, &Hit::snr);
    HitsByMiddle rivals;
    for (const Seed& seed : waiting) {
      rivals.emplace(seed.track.middle,
                     Hit{.track = seed.track, .snr = seed.snr, .rows = {0, plan_.tree.spectra}});
    }
    std::vector<Blank> blanks;
    for (const Hit& hit : hits) {
      const bool free = !any_near(
          rivals, hit, [&](const Hit& rival) { return rival.snr >= hit.snr && touches(hit, rival); });
      rivals.emplace(hit.track.middle, hit);
      mark(zones_near(hit.track));
      if (!free) continue;
      const bool wing = any_near(taken_, hit, [&](const Hit& taken) { return clings(hit, taken); });
      if (!wing && tile_.owned.contains(std::llround(hit.track.middle))) result_.hits.push_back(hit);
      taken_.emplace(hit.track.middle, hit);
      blanks.push_back(blank_over(hit));
    }
    engine_.blank(blanks);
    return !blanks.empty();
  }

  DriftEngine& engine_;
  const DriftPlan& plan_;
  const Tile& tile_;
  Range searched_;  // zones
  std::set<Index> dirty_;
  HitsByMiddle taken_;
  Peeled result_;
};

}  // namespace

Peeled peel(DriftEngine& engine, const Tile& tile, StageTimes& times) {
  return Peeler(engine, tile).run(times);
}

}  // namespace beamsift
