// The fit around each seed. Unless a comment gives an argument, the thresholds here are judgements and not
// measurements. tests/search/reference.cpp checks their result: a fit reaches 98% of a brute force's S/N.

#include "pipeline/drift/fit/fit.hpp"

namespace beamsift {
namespace {

// The most grids for one seed. It ends a climb that keeps moving along a ridge.
constexpr int kMaxPasses = 16;
// Points on each axis of a later grid. At a third of the last grid's step, seven cover that step either way.
constexpr int kPoints = 7;
// A climb under this share of the threshold is given up, since finer grids gain little. A lower value spends
// more time on noise.
constexpr float kHopeless = 0.8F;

// A track's sums over consecutive spectra.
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

// The run most likely to hold a signal of this amplitude. The log-likelihood is a sum over spectra, so this
// is a search for the maximum subarray.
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

// The spectra in which a track's signal is on, given its sums in each. That is all of them, unless a run of
// at most half of them holds it with a clearly higher S/N. The run and the amplitude are estimated from each
// other in turn.
Range rows_on(std::span<const TrialSums> rows) {
  constexpr Index kFewestRows = 4;  // a shorter window is never divided
  constexpr int kPasses = 6;
  // In S/N squared. Half of a steady signal has 0.5 of the whole's, and a signal that is on for just half of
  // the window has 2 there. A lower value lets noise cut more steady tones short.
  constexpr double kClearGain = 1.5;
  Run whole;
  for (const TrialSums& row : rows) whole.extend(row);
  Run run = whole;
  for (int pass = 0; pass < kPasses && run.variance > 0; ++pass)
    run = likeliest_run(rows, run.total / run.variance);
  const bool burst = whole.rows.size() >= kFewestRows && 2 * run.rows.size() <= whole.rows.size() &&
                     run.snr_squared() > kClearGain * whole.snr_squared();
  return burst ? run.rows : whole.rows;
}

// A grid whose only trial is the track, on those rows.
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

// The search for one seed's best trial. It makes a grid, is told the grid's best trial, and makes the next
// grid around that. The grid moves while the best trial is on its edge, and otherwise becomes finer.
class Climb {
 public:
  // The first grid covers the first pass's error, which is about 1.5 columns of `stride` channels, and widths
  // from 1 to 4 such columns. A `stationary` climb tries no drift.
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
    // The grid moves on only while that raises the S/N by this factor, so that it does not wander over a
    // plateau.
    constexpr float kLeastGain = 1.001F;
    const bool moving = fit.snr > kLeastGain * hit_.snr &&
                        (on_edge(grid_.middle_index(fit.trial), grid_.middles.count) ||
                         on_edge(grid_.rate_index(fit.trial), grid_.rates.count) ||
                         (width == grid_.width_count - 1 && width > 0 && best.width < plan_->max_width));
    record(best, fit);
    if (!stationary_ && fit.snr < kHopeless * plan_->settings.snr) return false;
    if (!moving) {
      // In channels: a tenth of one, or 0.5% of a wide box. Finer steps cost more grids for little S/N.
      const float finest_step = std::max(0.1F, 0.005F * best.width);
      if (grid_.middles.step <= finest_step) return false;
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
  // Gives the grid five widths around `centre`, less those that the drift or the plan rules out. It always
  // adds the narrowest box, which matches a pure tone. For a stationary track that is one whole channel: any
  // narrower box inside the channel would tie, and leave the frequency arbitrary.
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
  float width_ratio_ = 1.41421356F;  // between neighbouring widths of the grid
  TrialGrid grid_{};
  Hit hit_;
};

// Takes all climbs to their ends. The grids of each pass go to the device together.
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

// A new climb from a fitted track, whose first grid suits the track's width.
Climb climb_again(const DriftEngine& engine, const Track& track, Range rows, bool stationary) {
  const auto top_stride = static_cast<float>(1 << (engine.plan().levels - 1));
  return {engine, track, rows, std::clamp(static_cast<float>(track.width) / 2, 1.0F, top_stride), stationary};
}

// Finds the hits that are on for only a part of the window, and fits each again on that part alone. Over the
// whole window, its track would be tilted to whatever suits the noise in the other spectra.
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

// Replaces each hit whose drift is not significant by its best stationary track. A narrow hit that moves
// clear of its own box is not even tried.
void prefer_stationary(DriftEngine& engine, std::vector<Hit>& hits) {
  const auto crossed = [](const Hit& hit) {
    return std::abs(hit.track.rate) * static_cast<double>(hit.rows.size() - 1);
  };
  // The drifting fit's S/N squared, less the stationary fit's, is the chi-squared that the drift gains. A
  // drift must gain this much, which is 3.5 sigmas for one parameter. A higher value calls more slow tones
  // stationary.
  constexpr float kDriftChiSquared = 12;
  // In a bright signal, the coarseness of the grid outweighs the noise, but can only account for a slight
  // drift of about a channel. Such a hit is stationary if standing still keeps this share of its S/N.
  constexpr float kSlightKeeps = 0.99F;
  // A wide box inside a still wider signal, or inside a comb, fits equally well at any drift. A signal that
  // truly moves by half its width keeps far less than this share by standing still.
  constexpr float kAimlessKeeps = 0.97F;
  std::vector<Hit*> slow;
  std::vector<Climb> climbs;
  for (Hit& hit : hits) {
    if (hit.rows.size() == 1 || (crossed(hit) > hit.track.width + 2 && !hit.track.wide())) continue;
    slow.push_back(&hit);
    climbs.push_back(climb_again(engine, hit.track, hit.rows, true));
  }
  run(engine, climbs);
  for (std::size_t i = 0; i < slow.size(); ++i) {
    const float drifting = slow[i]->snr;
    const float still = climbs[i].hit().snr;
    const bool slight =
        crossed(*slow[i]) < 1 + 0.05 * slow[i]->track.width && still > kSlightKeeps * drifting;
    const bool aimless = crossed(*slow[i]) > 0.5 * slow[i]->track.width && slow[i]->track.wide() &&
                         still > kAimlessKeeps * drifting;
    if (drifting * drifting - still * still < kDriftChiSquared || slight || aimless)
      *slow[i] = climbs[i].hit();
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
