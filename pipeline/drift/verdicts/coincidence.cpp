#include "pipeline/drift/verdicts/coincidence.hpp"

namespace beamsift {
namespace {

struct BeamHit {
  Index beam;
  Removal removal;
  Index rank;          // its place in the order of the beams, and of each beam's removals
  Index cluster = -1;  // the cluster whose strongest hit it is, if any
};

// All beams' hits, by rising middle. A tile's last beam waits for the work here, so they are one array.
class BeamHits {
 public:
  BeamHits(const DriftPlan& plan, std::span<const std::vector<Removal>> removed)
      : reach_(static_cast<double>(plan.reach)) {
    for (Index beam = 0; beam < std::ssize(removed); ++beam) {
      for (const Removal& removal : removed[beam]) all.push_back({beam, removal, std::ssize(all)});
    }
    std::ranges::stable_sort(all, {}, middle_of);
  }

  // Those whose tracks can affect this one.
  std::span<const BeamHit> near(const Track& track) const {
    return {std::ranges::lower_bound(all, track.middle - reach_, {}, middle_of),
            std::ranges::upper_bound(all, track.middle + reach_, {}, middle_of)};
  }

  std::vector<BeamHit> all;

 private:
  static double middle_of(const BeamHit& hit) { return hit.removal.hit.track.middle; }

  double reach_;
};

// One signal's hits, strongest first.
using Cluster = std::vector<const BeamHit*>;

std::vector<Cluster> cluster_hits(const DriftPlan& plan, BeamHits& hits) {
  std::vector<BeamHit*> strongest;
  for (BeamHit& hit : hits.all) {
    if (!hit.removal.wing) strongest.push_back(&hit);
  }
  std::ranges::sort(strongest, {}, [mean = plan.field.mean()](const BeamHit* hit) {
    return std::tuple(hit->beam == mean, -hit->removal.hit.snr, hit->rank);
  });
  std::vector<Cluster> clusters;
  for (BeamHit* next : strongest) {
    const Hit& hit = next->removal.hit;
    Index match = std::ssize(clusters);
    for (const BeamHit& other : hits.near(hit.track)) {
      // One beam's hits are separate signals by construction.
      if (other.cluster >= 0 && other.cluster < match &&
          same_signal(hit, other.removal.hit, plan.tree.spectra) &&
          std::ranges::count(clusters[other.cluster], next->beam, &BeamHit::beam) == 0)
        match = other.cluster;
    }
    if (match == std::ssize(clusters)) {
      clusters.emplace_back();
      next->cluster = match;
    }
    clusters[match].push_back(next);
  }
  return clusters;
}

// Starts the sightings anew, with those of the beams that had a hit.
void take_hits(const Cluster& cluster, std::vector<Sighting>& sightings) {
  std::ranges::fill(sightings, Sighting{});
  for (const BeamHit* hit : cluster) sightings[hit->beam] = {Sighting::Kind::fitted, hit->removal.hit.snr};
}

// The share of `hit` that lies under what was removed with `other`.
double share_under(const DriftPlan& plan, const Hit& hit, const Hit& other) {
  const Range rows = hit.rows.within(other.impulse ? other.rows : hit.rows);
  const double width = std::max(1.0, hit.track.width);
  const double half = blanked_half_width(other.track) + 0.5;
  if (rows.empty() || closest(hit.track, other.track, plan.from_middle(rows.begin),
                              plan.from_middle(rows.end - 1)) > half + width / 2)
    return 0;
  double sum = 0;
  for (Index row = rows.begin; row < rows.end; ++row) {
    const double apart =
        std::abs(hit.track.at(plan.from_middle(row)) - other.track.at(plan.from_middle(row)));
    sum += std::clamp(half + width / 2 - apart, 0.0, std::min(width, 2 * half));
  }
  return sum / width / static_cast<double>(hit.rows.size());
}

// Fills in the sightings of the beams that had no hit. `sums` has one entry for each such beam, in order.
void take_sums(const DriftPlan& plan, const Hit& hit, std::span<const TrialSums> sums, const BeamHits& hits,
               std::vector<Sighting>& sightings) {
  const auto area = [](const Hit& any) {
    return std::max(1.0, any.track.width) * static_cast<double>(any.rows.size());
  };
  const double own_samples = hit.track.width * static_cast<double>(hit.rows.size()) * hit.valid_fraction;
  std::vector<double> valid_shares(sightings.size());
  for (std::size_t beam = 0, next = 0; beam < sightings.size(); ++beam) {
    if (sightings[beam].kind == Sighting::Kind::fitted) continue;
    const auto [total, variance, covered] = sums[next++];
    valid_shares[beam] = covered / own_samples;
    sightings[beam] =
        Sighting::of_sum(plan.field, variance > 0 ? total / std::sqrt(variance) : 0, valid_shares[beam]);
  }
  for (const BeamHit& near : hits.near(hit.track)) {
    Sighting& sighting = sightings[near.beam];
    const Hit& other = near.removal.hit;
    // Subtracting a wide signal also removes a signal of like width, but leaves a narrow tone.
    const bool subtracted = other.track.wide() && other.track.width <= 4 * hit.track.width;
    if (sighting.kind == Sighting::Kind::fitted ||
        !(subtracted || Sighting::may_be_covered(valid_shares[near.beam])))
      continue;
    const double share = share_under(plan, hit, other);
    if (share < 0.5) continue;
    const double implied =
        other.snr * std::min(share * area(hit), area(other)) / std::sqrt(area(hit) * area(other));
    sighting = {Sighting::Kind::covered, std::max(sighting.snr, implied)};
  }
}

}  // namespace

std::vector<DriftEvent> find_events(DriftEngine& engine, const Tile& tile, const Stack& beams,
                                    std::span<const std::vector<Removal>> removed, ThreadPool& pool) {
  const DriftPlan& plan = engine.plan();
  const BeamField& field = plan.field;
  BeamHits hits(plan, removed);
  std::vector<Cluster> clusters = cluster_hits(plan, hits);
  std::erase_if(clusters, [&](const Cluster& cluster) {
    return !tile.owned.contains(std::llround(cluster.front()->removal.hit.track.middle));
  });

  std::vector<DriftEvent> events;
  events.reserve(clusters.size());
  const Index batch = std::min(DriftWorkspace::kGridBatch, DriftWorkspace::kTrackSumBatch / field.searched());
  for (Index first = 0; first < std::ssize(clusters); first += batch) {
    const auto part = std::span(clusters).subspan(first, std::min(batch, std::ssize(clusters) - first));
    // Calls visit(i, sightings) for each cluster of the part, with the sightings of the beams that had a hit.
    const auto for_each_cluster = [&](const auto& visit) {
      pool.for_ranges(std::ssize(part), kEventsPerTask, [&](Range some) {
        std::vector<Sighting> sightings(field.searched());
        for (Index i = some.begin; i < some.end; ++i) {
          take_hits(part[i], sightings);
          visit(i, sightings);
        }
      });
    };
    std::vector<DriftEngine::Wanted> wanted(part.size());
    for_each_cluster([&](Index i, const std::vector<Sighting>& sightings) {
      wanted[i].hit = part[i].front()->removal.hit;
      if (!field.measures) return;
      wanted[i].beams.reserve(sightings.size());
      for (int beam = 0; beam < std::ssize(sightings); ++beam) {
        if (sightings[beam].kind != Sighting::Kind::fitted) wanted[i].beams.push_back(beam);
      }
    });
    const std::vector<TrialSums> sums =
        field.measures ? engine.sum_tracks(beams, wanted) : std::vector<TrialSums>{};
    std::vector<std::size_t> starts{0};
    for (const DriftEngine::Wanted& one : wanted) starts.push_back(starts.back() + one.beams.size());
    std::vector<std::optional<Coincidence>> verdicts(part.size());
    for_each_cluster([&](Index i, std::vector<Sighting>& sightings) {
      if (field.measures) take_sums(plan, wanted[i].hit, std::span(sums).subspan(starts[i]), hits, sightings);
      verdicts[i].emplace(field, sightings, part[i].front()->beam);
    });
    for (std::size_t i = 0; std::optional<Coincidence> & verdict : verdicts) {
      if (verdict && !verdict->redundant) events.push_back({wanted[i].hit, std::move(*verdict)});
      ++i;
    }
  }
  return events;
}

}  // namespace beamsift
