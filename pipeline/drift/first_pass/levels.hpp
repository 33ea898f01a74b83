#pragma once

// Plans the work of the first pass on one downsampling level: which drifts its Taylor tree covers, and in
// which stages. tree.hpp explains the tree and its drift indices.

#include <array>
#include <vector>

#include "pipeline/drift/first_pass/tree.hpp"
#include "pipeline/samples/plane.hpp"

namespace beamsift {

// The fastest track on a level, in columns per spectrum. A level's box is 2 columns wide and the next level's
// is 4, and a tone is as wide as its rate. The two boxes match it equally well at a rate of sqrt(2 * 4) =
// 2.8, so faster tracks are left to the next level.
constexpr int kLevelColumnsPerRow = 3;

// Two arrays in the back end's memory, in which the stages of a deep tree leave their sums in turn. Each has
// room for `floats`, which is at least the tree's size times the level's width.
struct TreeScratch {
  std::array<float*, 2> arrays{};
  Index floats = 0;
};

// The radix of each stage of a tree of that size. The stages are as few as kMaxRadix allows, and as equal as
// they can be: a tree of 512 rows has radices 32 and 16.
std::vector<int> tree_radices(int tree_size);

// The drift indices that one level needs, for a search to `max_rate` channels per spectrum either way.
Range level_drifts(TreeShape shape, int level, float max_rate);

// The stages that sum the level `plane` over `drifts`, in the order in which they must run. The drifts are
// taken in batches that fit the scratch arrays. `common` supplies the members of TreeStage from `shape` on.
std::vector<TreeStage> plan_stages(const TreeStage& common, Plane plane, Range drifts,
                                   const TreeScratch& scratch);

}  // namespace beamsift
