// Unless a comment gives an argument, the thresholds here are judgements and not measurements.

#include "pipeline/drift/fit/climb.hpp"

namespace beamsift {
namespace {

// The most grids for one seed. It ends a climb that keeps moving along a ridge.
constexpr int kMaxPasses = 16;
// Points on each axis of a later grid. At a third of the last grid's step, seven cover that step either way.
constexpr int kPoints = 7;
// A climb under this share of the threshold is given up, since finer grids gain little. A lower value spends
// more time on noise.
constexpr float kHopeless = 0.8F;

}  // namespace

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

Climb::Climb(const DriftEngine& engine, const Track& start, Range rows, float stride, Rate rate)
    : plan_(&engine.plan()), first_channel_(engine.first_channel()), rate_(rate) {
  const Index spectra = rows.size();
  const bool narrow = stride <= 1;
  grid_ = grid_on(engine, start, rows);
  grid_.middles = {grid_.middles.centre, narrow ? 0.25F : stride / 2, narrow ? 13 : 7};
  grid_.rates = {0, 0, 1};
  if (rate == Rate::fitted && spectra > 1) {
    // A step moves the track's ends as far as a step of the middle does.
    grid_.rates = {std::clamp(static_cast<float>(start.rate), -grid_.max_rate, grid_.max_rate),
                   2 * grid_.middles.step / static_cast<float>(spectra - 1), narrow ? 13 : 9};
  }
  set_widths(2 * stride);
}

Climb::Climb(const DriftEngine& engine, const Track& start, Range rows, Rate rate)
    : Climb(engine, start, rows,
            std::clamp(static_cast<float>(start.width) / 2, 1.0F,
                       static_cast<float>(1 << (engine.plan().levels - 1))),
            rate) {}

bool Climb::advance(const Fit& fit) {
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
  if (rate_ == Rate::fitted && fit.snr < kHopeless * plan_->settings.snr) return false;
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

// Gives the grid five widths around `centre`, less those that the drift or the plan rules out. It always
// adds the narrowest box, which matches a pure tone. For a stationary track that is one whole channel: any
// narrower box inside the channel would tie, and leave the frequency arbitrary.
void Climb::set_widths(float centre) {
  grid_.widths[0] = grid_.rates.count == 1 ? 1 : 0;
  grid_.width_count = 1;
  const float smear = std::abs(grid_.rates.centre) - grid_.rates.reach();
  for (int i = -2; i <= 2; ++i) {
    const float width = std::min(centre * std::pow(width_ratio_, static_cast<float>(i)), plan_->max_width);
    if (width > std::max(smear, grid_.widths[grid_.width_count - 1]))
      grid_.widths[grid_.width_count++] = width;
  }
}

void Climb::record(const Trial& best, const Fit& fit) {
  const double to_middle = 0.5 * (plan_->tree.spectra - 1) - grid_.middle_row();
  hit_ = {.track = {static_cast<double>(first_channel_ + grid_.anchor) + best.middle + best.rate * to_middle,
                    best.rate, best.width},
          .snr = fit.snr,
          .valid_fraction = std::min(fit.valid_fraction, 1.0F),
          .stationary = rate_ == Rate::zero,
          .rows = {grid_.first_row, grid_.end_row},
          .impulse = grid_.rows() == 1 && plan_->tree.spectra > 1};
}

void finish_climbs(DriftEngine& engine, std::vector<Climb>& climbs) {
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

}  // namespace beamsift
