#include "pipeline/drift/verdicts/coincidence.hpp"

namespace beamsift {
namespace {

struct BeamHit {
  Index beam;
  const Removal* removal;
};

// One signal's hits, strongest first.
using Cluster = std::vector<BeamHit>;

std::vector<Cluster> cluster_hits(const DriftPlan& plan, std::vector<BeamHit> hits) {
  std::erase_if(hits, [](const BeamHit& hit) { return hit.removal->wing; });
  std::ranges::stable_sort(hits, {}, [&](const BeamHit& hit) {
    return std::pair(hit.beam == plan.field.mean(), -hit.removal->hit.snr);
  });
  std::vector<Cluster> clusters;
  ByMiddle<std::size_t> placed;
  for (const BeamHit& next : hits) {
    const Hit& hit = next.removal->hit;
    std::size_t match = clusters.size();
    for (const auto& [middle, i] : near_track(placed, hit.track, plan.reach)) {
      // One beam's hits are separate signals by construction.
      if (i < match && same_signal(hit, clusters[i].front().removal->hit, plan.tree.spectra) &&
          std::ranges::count(clusters[i], next.beam, &BeamHit::beam) == 0)
        match = i;
    }
    if (match == clusters.size()) {
      clusters.emplace_back();
      placed.emplace(hit.track.middle, match);
    }
    clusters[match].push_back(next);
  }
  return clusters;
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
void take_sums(const DriftPlan& plan, const Hit& hit, std::span<const TrialSums> sums,
               const ByMiddle<BeamHit>& all, std::vector<Sighting>& sightings) {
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
  for (const auto& [middle, near] : near_track(all, hit.track, plan.reach)) {
    Sighting& sighting = sightings[near.beam];
    const Hit& other = near.removal->hit;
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
                                    std::span<const std::vector<Removal>> removed) {
  const DriftPlan& plan = engine.plan();
  const BeamField& field = plan.field;
  std::vector<BeamHit> hits;
  ByMiddle<BeamHit> by_middle;
  for (Index beam = 0; beam < std::ssize(removed); ++beam) {
    for (const Removal& removal : removed[beam]) {
      hits.push_back({beam, &removal});
      if (field.measures) by_middle.emplace(removal.hit.track.middle, hits.back());
    }
  }
  std::vector<Cluster> clusters = cluster_hits(plan, std::move(hits));
  std::erase_if(clusters, [&](const Cluster& cluster) {
    return !tile.owned.contains(std::llround(cluster.front().removal->hit.track.middle));
  });

  std::vector<DriftEvent> events;
  const Index batch = std::min(DriftWorkspace::kGridBatch, DriftWorkspace::kTrackSumBatch / field.searched());
  for (Index first = 0; first < std::ssize(clusters); first += batch) {
    const auto part = std::span(clusters).subspan(first, std::min(batch, std::ssize(clusters) - first));
    std::vector<std::vector<Sighting>> sightings;
    std::vector<DriftEngine::Wanted> wanted;
    for (const Cluster& cluster : part) {
      std::vector<Sighting>& own = sightings.emplace_back(field.searched());
      for (const auto& [beam, removal] : cluster) own[beam] = {Sighting::Kind::fitted, removal->hit.snr};
      wanted.push_back({cluster.front().removal->hit, {}});
      for (int beam = 0; field.measures && beam < field.searched(); ++beam) {
        if (own[beam].kind != Sighting::Kind::fitted) wanted.back().beams.push_back(beam);
      }
    }
    const std::vector<TrialSums> sums =
        field.measures ? engine.sum_tracks(beams, wanted) : std::vector<TrialSums>{};
    for (std::size_t i = 0, next = 0; i < part.size(); next += wanted[i++].beams.size()) {
      if (field.measures)
        take_sums(plan, wanted[i].hit, std::span(sums).subspan(next), by_middle, sightings[i]);
      Coincidence coincidence(field, sightings[i], part[i].front().beam);
      if (!coincidence.redundant) events.push_back({wanted[i].hit, std::move(coincidence)});
    }
  }
  return events;
}

}  // namespace beamsift
