#include "pipeline/drift/first_pass/levels.hpp"

#include <bit>

namespace beamsift {

std::vector<int> tree_radices(int tree_size) {
  Index joins = std::countr_zero(static_cast<unsigned>(tree_size));
  std::vector<int> radices;
  for (Index left = ceil_div(joins, std::countr_zero(unsigned{kMaxRadix})); left > 0; --left) {
    const Index taken = ceil_div(joins, left);
    radices.push_back(1 << taken);
    joins -= taken;
  }
  return radices;
}

Range level_drifts(TreeShape shape, int level, float max_rate) {
  if (shape.spectra == 1) return {0, 1};
  const double columns = std::min<double>(kLevelColumnsPerRow, std::ldexp(max_rate, -level));
  const auto crossed = std::max<Index>(1, static_cast<Index>(std::ceil(columns * (shape.size - 1))));
  const Index last = crossed + (crossed - 1) / (shape.size - 1);
  return {-last - 1, last + 1};
}

std::vector<TreeStage> plan_stages(const TreeStage& common, Plane plane, Range drifts,
                                   const TreeScratch& scratch) {
  const int size = common.shape.size;
  const std::vector<int> radices = tree_radices(size);
  const Range shears = drifts.blocks(size);
  const Index batch = radices.size() == 1 ? shears.size() : scratch.floats / (Index{size} * plane.width);

  std::vector<TreeStage> stages;
  for (Index shear = shears.begin; shear < shears.end; shear += batch) {
    const Range wanted = Range{shear, shear + batch}.scaled(size).within(drifts);
    TreeStage stage = common;
    stage.input = plane.data;
    stage.columns = plane.width;
    stage.blocks = plane.rows;
    int summed = 1;
    for (std::size_t i = 0; i < radices.size(); ++i) {
      stage.first = i == 0;
      stage.radix = radices[i];
      stage.input_drifts = wanted.blocks(size / summed);
      summed *= stage.radix;
      stage.output_drifts = wanted.blocks(size / summed);
      stage.output = summed == size ? nullptr : scratch.arrays[i % 2];
      stages.push_back(stage);
      stage.input = stage.output;
      stage.blocks = stage.groups();
    }
  }
  return stages;
}

}  // namespace beamsift
