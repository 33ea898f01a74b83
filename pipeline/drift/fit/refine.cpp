#include "pipeline/drift/fit/fit.hpp"

namespace beamsift {
namespace {

constexpr int kMaxPasses = 16;
constexpr int kPoints = 7;         // per axis; they span the last grid's step either way
constexpr float kHopeless = 0.8F;  // of the threshold; the finer grids gain far less than the rest

struct Run {
  Range rows;
  double total = 0;
  double variance = 0;

  void extend(const TrialSums& row) {
    ++rows.end;
    total += row.total;
    variance += row.variance;
  }
  double snr_squared() const { return variance > 0 ? total * total / variance : 0; }
};

// The run most likely to hold a signal of this amplitude, as a maximum subarray.
Run likeliest_run(std::span<const TrialSums> rows, double amplitude) {
  const auto likelihood = [&](const Run& run) { return run.total - 0.5 * amplitude * run.variance; };
  Run best;
  Run run;
  for (const TrialSums& row : rows) {
    if (likelihood(run) <= 0) run = {{run.rows.end, run.rows.end}};
    run.extend(row);
    if (likelihood(run) > likelihood(best)) best = run;
  }
  return best;
}

Range rows_on(std::span<const TrialSums> rows) {
  constexpr Index kFewestRows = 4;
  constexpr int kPasses = 6;
  constexpr double kClearGain = 1.5;  // in S/N squared; a steady signal's best half has 0.5
  Run whole;
  for (const TrialSums& row : rows) whole.extend(row);
  Run run = whole;
  for (int pass = 0; pass < kPasses && run.variance > 0; ++pass)
    run = likeliest_run(rows, run.total / run.variance);
  const bool burst = whole.rows.size() >= kFewestRows && 2 * run.rows.size() <= whole.rows.size() &&
                     run.snr_squared() > kClearGain * whole.snr_squared();
  return burst ? run.rows : whole.rows;
}

// The grid of the track's one trial.
TrialGrid grid_on(const DriftEngine& engine, const Track& track, Range rows) {
  TrialGrid grid{.first_row = static_cast<int>(rows.begin),
                 .end_row = static_cast<int>(rows.end),
                 .rates = {static_cast<float>(track.rate), 0, 1},
                 .max_rate = engine.plan().max_fit_rate,
                 .widths = {static_cast<float>(track.width)},
                 .width_count = 1};
  const double middle = track.at(grid.middle_row() - engine.plane().middle_row());
  grid.anchor = static_cast<int>(std::llround(middle) - engine.first_channel());
  grid.middles = {static_cast<float>(middle - std::round(middle)), 0, 1};
  return grid;
}

// One seed's way up to its best trial.
class Climb {
 public:
  // The first grid covers the first pass's error, and widths from a half to twice the seed's.
  Climb(const DriftEngine& engine, const Track& start, Range rows, float stride, bool stationary)
      : plan_(&engine.plan()), first_channel_(engine.first_channel()), stationary_(stationary) {
    const Index spectra = rows.size();
    const bool narrow = stride <= 1;
    grid_ = grid_on(engine, start, rows);
    grid_.middles = {grid_.middles.centre, narrow ? 0.25F : stride / 2, narrow ? 13 : 7};
    grid_.rates = {0, 0, 1};
    if (!stationary && spectra > 1) {
      // A step moves the track's ends as far as a step of the middle does.
      grid_.rates = {std::clamp(static_cast<float>(start.rate), -grid_.max_rate, grid_.max_rate),
                     2 * grid_.middles.step / static_cast<float>(spectra - 1), narrow ? 13 : 9};
    }
    set_widths(2 * stride);
  }

  const TrialGrid& grid() const { return grid_; }
  const Hit& hit() const { return hit_; }

  // Takes the grid's best trial, and makes the next grid. False once there is no more to gain.
  bool advance(const Fit& fit) {
    const Trial best = grid_.at(fit.trial);
    const auto on_edge = [](int index, int count) { return count > 1 && (index == 0 || index == count - 1); };
    const int width = grid_.width_index(fit.trial);
    const bool moving = fit.snr > 1.001F * hit_.snr &&
                        (on_edge(grid_.middle_index(fit.trial), grid_.middles.count) ||
                         on_edge(grid_.rate_index(fit.trial), grid_.rates.count) ||
                         (width == grid_.width_count - 1 && width > 0 && best.width < plan_->max_width));
    record(best, fit);
    if (!stationary_ && fit.snr < kHopeless * plan_->settings.snr) return false;
    if (!moving) {
      if (grid_.middles.step <= std::max(0.1F, 0.005F * best.width)) return false;
      grid_.middles.step /= 3;
      grid_.rates.step /= 3;
      width_ratio_ = std::pow(width_ratio_, 0.4F);
    }
    grid_.middles = {best.middle, grid_.middles.step, kPoints};
    grid_.rates = {best.rate, grid_.rates.step, std::min(grid_.rates.count, kPoints)};
    set_widths(best.width);
    return true;
  }

 private:
  // Always includes the narrowest box, which matches a pure tone. For a stationary track that is one
  // whole channel: any narrower box inside it would tie, and leave the frequency arbitrary.
  void set_widths(float centre) {
    grid_.widths[0] = grid_.rates.count == 1 ? 1 : 0;
    grid_.width_count = 1;
    const float smear = std::abs(grid_.rates.centre) - grid_.rates.reach();
    for (int i = -2; i <= 2; ++i) {
      const float width = std::min(centre * std::pow(width_ratio_, static_cast<float>(i)), plan_->max_width);
      if (width > std::max(smear, grid_.widths[grid_.width_count - 1]))
        grid_.widths[grid_.width_count++] = width;
    }
  }

  void record(const Trial& best, const Fit& fit) {
    const double to_middle = 0.5 * (plan_->tree.spectra - 1) - grid_.middle_row();
    hit_ = {
        .track = {static_cast<double>(first_channel_ + grid_.anchor) + best.middle + best.rate * to_middle,
                  best.rate, best.width},
        .snr = fit.snr,
        .valid_fraction = std::min(fit.valid_fraction, 1.0F),
        .stationary = stationary_,
        .rows = {grid_.first_row, grid_.end_row},
        .impulse = grid_.rows() == 1 && plan_->tree.spectra > 1};
  }

  const DriftPlan* plan_;
  Index first_channel_;
  bool stationary_;
  float width_ratio_ = 1.41421356F;
  TrialGrid grid_{};
  Hit hit_;
};

void run(DriftEngine& engine, std::vector<Climb>& climbs) {
  std::vector<Climb*> active;
  active.reserve(climbs.size());
  for (Climb& climb : climbs) active.push_back(&climb);
  for (int pass = 0; pass < kMaxPasses && !active.empty(); ++pass) {
    std::vector<TrialGrid> grids;
    grids.reserve(active.size());
    for (const Climb* climb : active) grids.push_back(climb->grid());
    const std::vector<Fit> fits = engine.best_trials(grids);
    for (std::size_t i = 0; i < active.size(); ++i) {
      if (!active[i]->advance(fits[i])) active[i] = nullptr;
    }
    std::erase(active, nullptr);
  }
}

Climb climb_again(const DriftEngine& engine, const Track& track, Range rows, bool stationary) {
  const auto top_stride = static_cast<float>(1 << (engine.plan().levels - 1));
  return {engine, track, rows, std::clamp(static_cast<float>(track.width) / 2, 1.0F, top_stride), stationary};
}

// Fits again, on those spectra alone, each hit that is on for only a part of the window. Over the whole
// window its track would be tilted to whatever suits the noise in the others.
void refit_bursts(DriftEngine& engine, std::vector<Hit>& hits) {
  std::vector<TrialGrid> grids;
  grids.reserve(hits.size());
  for (const Hit& hit : hits) grids.push_back(grid_on(engine, hit.track, hit.rows));
  std::vector<TrialSums> sums;
  engine.best_trials(grids, &sums);

  const std::size_t spectra = engine.plan().tree.spectra;
  std::vector<Hit*> bursts;
  std::vector<Climb> climbs;
  for (std::size_t i = 0; i < hits.size(); ++i) {
    const Range rows = rows_on(std::span(sums).subspan(i * spectra, spectra));
    if (rows == hits[i].rows) continue;
    bursts.push_back(&hits[i]);
    climbs.push_back(climb_again(engine, hits[i].track, rows, false));
  }
  run(engine, climbs);
  for (std::size_t i = 0; i < bursts.size(); ++i) *bursts[i] = climbs[i].hit();
}

// Replaces each hit whose drift is not significant by its best stationary track.
void prefer_stationary(DriftEngine& engine, std::vector<Hit>& hits) {
  const auto crossed = [](const Hit& hit) {
    return std::abs(hit.track.rate) * static_cast<double>(hit.rows.size() - 1);
  };
  std::vector<Hit*> slow;
  std::vector<Climb> climbs;
  for (Hit& hit : hits) {
    if (hit.rows.size() == 1 || (crossed(hit) > hit.track.width + 2 && !hit.track.wide())) continue;
    slow.push_back(&hit);
    climbs.push_back(climb_again(engine, hit.track, hit.rows, true));
  }
  run(engine, climbs);
  for (std::size_t i = 0; i < slow.size(); ++i) {
    // The difference of the squares is chi-squared for the added freedom. In a bright signal the
    // grid's own coarseness outweighs the noise, but can only account for a slight drift.
    const float drifting = slow[i]->snr;
    const float still = climbs[i].hit().snr;
    const bool slight = crossed(*slow[i]) < 1 + 0.05 * slow[i]->track.width && still > 0.99F * drifting;
    // A wide box inside a still wider signal, or a comb, fits as well at any drift. One that truly moves
    // by half its width loses far more than this by standing still.
    const bool aimless =
        crossed(*slow[i]) > 0.5 * slow[i]->track.width && slow[i]->track.wide() && still > 0.97F * drifting;
    if (drifting * drifting - still * still < 12 || slight || aimless) *slow[i] = climbs[i].hit();
  }
}

}  // namespace

std::vector<Hit> refine(DriftEngine& engine, std::span<const Seed> seeds) {
  std::vector<Climb> climbs;
  for (const Seed& seed : seeds)
    climbs.emplace_back(engine, seed.track, Range{0, engine.plane().rows}, static_cast<float>(seed.stride),
                        false);
  run(engine, climbs);

  const auto weak = [&](const Hit& hit) { return hit.snr < engine.plan().settings.snr; };
  std::vector<Hit> hits;
  for (const Climb& climb : climbs) {
    if (!weak(climb.hit())) hits.push_back(climb.hit());
  }
  refit_bursts(engine, hits);
  prefer_stationary(engine, hits);
  std::erase_if(hits, weak);
  return hits;
}

}  // namespace beamsift
