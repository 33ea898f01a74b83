#include "pipeline/drift/refine.hpp"

namespace beamsift {
namespace {

constexpr int kMaxPasses = 16;
constexpr int kPoints = 7;         // per axis; they span the last grid's step either way
constexpr float kHopeless = 0.8F;  // of the threshold; the finer grids gain far less than the rest

// One seed's way up to its best trial.
class Climb {
 public:
  // The first grid covers the first pass's error, and widths from a half to twice the seed's.
  Climb(const DriftEngine& engine, const Track& start, float stride, bool stationary)
      : plan_(&engine.plan()), first_channel_(engine.first_channel()), stationary_(stationary) {
    const int spectra = plan_->tree.spectra;
    const bool narrow = stride <= 1;
    const double anchor = std::round(start.middle);
    grid_.anchor = static_cast<int>(static_cast<Index>(anchor) - first_channel_);
    grid_.middles = {static_cast<float>(start.middle - anchor), narrow ? 0.25F : stride / 2, narrow ? 13 : 7};
    grid_.max_rate = plan_->max_fit_rate;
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
    // A steady tone this far above its share would be many sigma out, even at the threshold.
    constexpr float kImpulseShare = 0.65F;
    const int spectra = plan_->tree.spectra;
    const bool impulse =
        fit.valid_fraction * static_cast<float>(spectra) > 3.5F && fit.peak_share > kImpulseShare;
    hit_ = {
        .track = {static_cast<double>(first_channel_ + grid_.anchor) + best.middle, best.rate, best.width},
        .snr = fit.snr,
        .valid_fraction = std::min(fit.valid_fraction, 1.0F),
        .stationary = stationary_,
        .rows = impulse ? Range{fit.peak_row, fit.peak_row + 1} : Range{0, spectra}};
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
    std::vector<Climb*> next;
    for (std::size_t i = 0; i < active.size(); ++i) {
      if (active[i]->advance(fits[i])) next.push_back(active[i]);
    }
    active = std::move(next);
  }
}

// Replaces each hit whose drift is not significant by its best stationary track.
void prefer_stationary(DriftEngine& engine, std::vector<Hit>& hits) {
  const DriftPlan& plan = engine.plan();
  std::vector<Hit*> slow;
  std::vector<Climb> climbs;
  for (Hit& hit : hits) {
    const Track& track = hit.track;
    if (std::abs(track.rate) * (plan.tree.spectra - 1) > track.width + 2) continue;
    const float stride = std::clamp<float>(static_cast<float>(track.width) / 2, 1, 1 << (plan.rungs - 1));
    slow.push_back(&hit);
    climbs.emplace_back(engine, track, stride, true);
  }
  run(engine, climbs);
  for (std::size_t i = 0; i < slow.size(); ++i) {
    // The difference of the squares is chi-squared for the added freedom. The relative bound serves
    // bright signals, where a box's mismatch to their shape outweighs the noise.
    const float drifting = slow[i]->snr;
    const float still = climbs[i].hit().snr;
    if (drifting * drifting - still * still < 12 || still > 0.995F * drifting) *slow[i] = climbs[i].hit();
  }
}

}  // namespace

std::vector<Hit> refine(DriftEngine& engine, std::span<const Seed> seeds) {
  std::vector<Climb> climbs;
  for (const Seed& seed : seeds)
    climbs.emplace_back(engine, seed.track, static_cast<float>(seed.stride), false);
  run(engine, climbs);

  const auto weak = [&](const Hit& hit) { return hit.snr < engine.plan().settings.snr; };
  std::vector<Hit> hits;
  for (const Climb& climb : climbs) {
    if (!weak(climb.hit())) hits.push_back(climb.hit());
  }
  if (engine.plan().tree.spectra > 1) prefer_stationary(engine, hits);
  std::erase_if(hits, weak);
  return hits;
}

}  // namespace beamsift
