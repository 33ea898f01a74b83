#pragma once

#include <array>
#include <vector>

#include "pipeline/drift/first_pass/tree.hpp"
#include "pipeline/samples/plane.hpp"

namespace beamsift {

// A rung's box is two columns wide, so faster tracks than this match the next rung better.
constexpr int kRungColumnsPerRow = 3;

// Where the stages of a deep tree leave their sums. Each array holds at least tree-size rows of a rung.
struct TreeScratch {
  std::array<float*, 2> arrays{};
  Index floats = 0;
};

// The radix of each stage: as few stages as fast memory allows, of even size.
std::vector<int> tree_radices(int tree_size);

// The drift indices that cover +-max_rate, in channels per spectrum, on one rung.
Range rung_drifts(TreeShape shape, int rung, float max_rate);

// The stages that sum `plane` over `drifts`, in order. `common` supplies the fields from `shape` on.
std::vector<TreeStage> plan_stages(const TreeStage& common, Plane plane, Range drifts,
                                   const TreeScratch& scratch);

}  // namespace beamsift
