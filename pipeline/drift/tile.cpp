#include "pipeline/drift/tile.hpp"

namespace beamsift {

Tile::Tile(const DriftPlan& plan, Index core_channels, Index index)
    : core(Range{index, index + 1}.scaled(core_channels).shifted(plan.covered.begin).within(plan.covered)),
      owned(core.widened(plan.seam)) {
  const Range possible = plan.band().widened(plan.half_travel);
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
      std::min(core_channels + 2 * (plan.seam + plan.reach), channels + 2 * plan.half_travel);
  loaded = std::min(
      searched + 2 * (plan.margin + plan.patch_channels - 1 + plan.layout.reach() + kPaddingRun), channels);
  plane = std::min(round_up(loaded, plan.zone) + plan.zone, round_up(channels, plan.zone));
  gathered = round_up(searched, plan.zone) + plan.zone + 2 * round_up(plan.margin, plan.zone);
}

}  // namespace beamsift
