// From seeds to hits: the fit around each seed, and the comparison of each fit with the models of
// interference.

#include "pipeline/drift/fit/fit.hpp"

#include "pipeline/drift/fit/bursts.hpp"
#include "pipeline/drift/fit/climb.hpp"
#include "pipeline/drift/fit/motion.hpp"

namespace beamsift {
namespace {

// A hit, with the sums of its three boxes in every spectrum of the window.
struct MeasuredHit {
  TrackRows rows() const {
    const std::span all(sums);
    const std::size_t spectra = sums.size() / 3;
    return {all.first(spectra), all.subspan(spectra, spectra), all.last(spectra)};
  }

  Hit hit;
  std::vector<TrialSums> sums;  // [box of TrackRows][row]
};

std::vector<MeasuredHit> measure_rows(DriftEngine& engine, const std::vector<Hit>& hits) {
  const Index spectra = engine.plane().rows;
  std::vector<TrialGrid> grids;
  grids.reserve(3 * hits.size());
  for (const Hit& hit : hits) {
    const auto [middle, rate, width] = hit.track;
    const double outer = std::max(1.0, width);
    for (const Track& box :
         {hit.track, Track{middle - outer / 2, rate, outer}, Track{middle + outer / 2, rate, outer}})
      grids.push_back(grid_on(engine, box, {0, spectra}));
  }
  std::vector<TrialSums> sums;
  engine.best_trials(grids, &sums);
  std::vector<MeasuredHit> measured;
  measured.reserve(hits.size());
  for (auto first = sums.begin(); const Hit& hit : hits) {
    measured.push_back({hit, {first, first + 3 * spectra}});
    first += 3 * spectra;
  }
  return measured;
}

std::vector<Hit> climbed(DriftEngine& engine, std::vector<Climb> climbs) {
  finish_climbs(engine, climbs);
  std::vector<Hit> hits(climbs.size());
  std::ranges::transform(climbs, hits.begin(), &Climb::hit);
  return hits;
}

// Fits again, on that part alone, each hit that is on for only a part of the window. Over the whole window,
// its track would be tilted to whatever suits the noise in the other spectra.
void refit_parts(DriftEngine& engine, std::vector<MeasuredHit>& all) {
  std::vector<MeasuredHit*> partial;
  std::vector<Climb> climbs;
  for (MeasuredHit& measured : all) {
    const Range rows = rows_on(measured.rows().centred);
    if (rows == measured.hit.rows) continue;
    partial.push_back(&measured);
    climbs.emplace_back(engine, measured.hit.track, rows, Climb::Rate::fitted);
  }
  std::vector<MeasuredHit> refitted = measure_rows(engine, climbed(engine, std::move(climbs)));
  for (std::size_t i = 0; i < partial.size(); ++i) {
    Hit& hit = refitted[i].hit;
    if (hit.impulse) hit.evidence = std::pow(partial[i]->hit.snr, 2.0F) - hit.snr * hit.snr;
    *partial[i] = std::move(refitted[i]);
  }
}

// Compares hits with the models of interference. A hit that one of those fits better is fitted again as that
// model has it: as one stationary track, or as separate impulses.
class Comparison {
 public:
  explicit Comparison(DriftEngine& engine) : engine_(engine), plan_(engine.plan()) {}

  std::vector<Hit> run(std::vector<MeasuredHit>& all) {
    // The samples of many tests come to the host together, up to about this many, which is 16 MB.
    constexpr Index kBatchSamples = Index{1} << 22;
    for (MeasuredHit& measured : all) {
      Hit& hit = measured.hit;
      hit.rate_error = static_cast<float>(rate_error(hit, measured.rows()));
      if (hit.rows.size() == 1) {
        hits_.push_back(hit);
        continue;
      }
      const Tests& tests = waiting_.emplace_back(
          Tests{hit, {plan_, hit, measured.rows().centred}, {plan_, hit, measured.rows().centred}});
      samples_ += tests.motion.region().spectra.size() * tests.motion.region().channels.size();
      if (samples_ > kBatchSamples) judge_waiting();
    }
    judge_waiting();
    std::vector<Hit> refitted = climbed(engine_, std::move(climbs_));
    for (std::size_t i = 0; i < refitted.size(); ++i) {
      hits_.push_back(settle(origins_[i], refitted[i]));
    }
    return std::move(hits_);
  }

 private:
  struct Tests {
    Hit& hit;
    MotionTest motion;
    BurstTest bursts;
  };

  // The hit to report, once a model of interference has been fitted in place of `origin`.
  Hit settle(Hit origin, Hit refitted) const {
    // A stationary track under the threshold would not even be logged. So it must also fit nearly as well.
    const auto gain = static_cast<float>(origin.snr * origin.snr - refitted.snr * refitted.snr - kDriftCost);
    if (refitted.stationary && refitted.snr < plan_.settings.snr && gain >= 0) {
      origin.evidence = gain;
      return origin;
    }
    refitted.evidence = origin.evidence;
    refitted.rate_error = refitted.impulse ? static_cast<float>(refitted.track.width) : origin.rate_error;
    return refitted;
  }

  void judge_waiting() {
    std::vector<Region> regions;
    for (const Tests& tests : waiting_) {
      regions.push_back(tests.motion.region());
      regions.insert(regions.end(), tests.bursts.regions().begin(), tests.bursts.regions().end());
    }
    const std::vector<Snippet> snippets = engine_.read(regions);
    std::span rest(snippets);
    for (const Tests& tests : waiting_) {
      judge(tests, tests.motion.judge(rest.front()), tests.bursts.judge(rest.subspan(1)));
      rest = rest.subspan(1 + tests.bursts.regions().size());
    }
    waiting_.clear();
    samples_ = 0;
  }

  void judge(const Tests& tests, const Motion& motion, const BurstTest::Result& lasting) {
    Hit& hit = tests.hit;
    const auto refit = [&](const Track& track, Range rows, Climb::Rate rate) {
      climbs_.emplace_back(engine_, track, rows, rate);
      origins_.push_back(hit);
    };
    const bool stationary = motion.evidence < 0;
    hit.evidence = static_cast<float>(std::min(motion.evidence, lasting.evidence));
    // In the barycentre's frame, a stationary tone is no model of interference: there the telescope drifts.
    if (plan_.header.barycentric)
      hit.evidence = static_cast<float>(std::min<double>(hit.snr * hit.snr, lasting.evidence));
    if (lasting.evidence < 0 && (!stationary || plan_.header.barycentric)) {
      for (const Hit& burst : lasting.bursts) refit(burst.track, burst.rows, Climb::Rate::fitted);
    } else if (stationary) {
      refit(tests.motion.turned(0), hit.rows, Climb::Rate::zero);
    } else {
      if (motion.better_rate) hit.track = tests.motion.turned(*motion.better_rate);
      hits_.push_back(hit);
    }
  }

  DriftEngine& engine_;
  const DriftPlan& plan_;
  std::vector<Tests> waiting_;
  Index samples_ = 0;  // that the waiting tests need
  std::vector<Hit> hits_;
  std::vector<Climb> climbs_;
  std::vector<Hit> origins_;  // [climb]: the hit that it fits again
};

}  // namespace

std::vector<Hit> refine(DriftEngine& engine, std::span<const Seed> seeds) {
  std::vector<Climb> climbs;
  for (const Seed& seed : seeds)
    climbs.emplace_back(engine, seed.track, Range{0, engine.plane().rows}, static_cast<float>(seed.stride),
                        Climb::Rate::fitted);
  const auto weak = [&](const Hit& hit) { return hit.snr < engine.plan().settings.snr; };
  std::vector<Hit> hits = climbed(engine, std::move(climbs));
  std::erase_if(hits, weak);

  std::vector<MeasuredHit> measured = measure_rows(engine, hits);
  refit_parts(engine, measured);
  hits = Comparison(engine).run(measured);
  std::erase_if(hits, weak);
  return hits;
}

}  // namespace beamsift
