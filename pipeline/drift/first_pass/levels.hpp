#pragma once

#include <array>
#include <vector>

#include "pipeline/drift/first_pass/tree.hpp"
#include "pipeline/samples/plane.hpp"

namespace beamsift {

// A level's box is two columns wide, so faster tracks than this match the next level better.
constexpr int kLevelColumnsPerRow = 3;

// Where the stages of a deep tree leave their sums. Each array holds at least tree-size rows of a level.
struct TreeScratch {
  std::array<float*, 2> arrays{};
  Index floats = 0;
};

// The radix of each stage: as few stages as fast memory allows, of even size.
std::vector<int> tree_radices(int tree_size);

// The drift indices that cover +-max_rate, in channels per spectrum, on one level.
Range level_drifts(TreeShape shape, int level, float max_rate);

// The stages that sum `plane` over `drifts`, in order. `common` supplies the fields from `shape` on.
std::vector<TreeStage> plan_stages(const TreeStage& common, Plane plane, Range drifts,
                                   const TreeScratch& scratch);

}  // namespace beamsift
