#include "pipeline/drift/tile.hpp"

namespace beamsift {
namespace {

// Neighbouring tiles both report a signal this close to their seam, in case they fit it differently.
// The sifter keeps one.
Index seam_overlap(const DriftPlan& plan) { return std::llround(plan.max_width); }

}  // namespace

Tile::Tile(const DriftPlan& plan, Index core_channels, Index index)
    : core(Range{index, index + 1}.scaled(core_channels).shifted(plan.covered.begin).within(plan.covered)),
      owned(core.widened(seam_overlap(plan))) {
  const Range possible = plan.band().widened(plan.half_sweep);
  searched = owned.widened(plan.reach).within(possible);
  if (core.begin == 0) owned.begin -= plan.reach;
  if (core.end == plan.band().end) owned.end += plan.reach;
  calibrated = searched.widened(plan.margin)
                   .blocks(plan.patch_channels)
                   .scaled(plan.patch_channels)
                   .within(plan.band());
  support = plan.layout.support(calibrated);
  loaded = support.widened(kPaddingRun).within(plan.band());
  plane = loaded.blocks(plan.zone).scaled(plan.zone);
}

TileWidths::TileWidths(const DriftPlan& plan, Index core_channels) {
  const Index channels = plan.band().size();
  const Index searched =
      std::min(core_channels + 2 * (seam_overlap(plan) + plan.reach), channels + 2 * plan.half_sweep);
  loaded = std::min(
      searched + 2 * (plan.margin + plan.patch_channels - 1 + plan.layout.reach() + kPaddingRun), channels);
  plane = std::min(round_up(loaded, plan.zone) + plan.zone, round_up(channels, plan.zone));
  gathered = round_up(searched, plan.zone) + plan.zone + 2 * round_up(plan.margin, plan.zone);
}

}  // namespace beamsift
