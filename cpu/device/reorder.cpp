#include <cstring>

#include "cpu/device/queue.hpp"

namespace beamsift::cpu {

void CpuQueue::reorder(const Reorder& reorder) {
  const auto* source = static_cast<const std::byte*>(reorder.source);
  auto* target = static_cast<std::byte*>(reorder.target);
  const Index bytes = reorder.block_bytes;
  // A task copies as many bytes as kGrain floats have.
  pool_.for_each(reorder.grids * reorder.blocks, 4 * kGrain / bytes, [&](Index block) {
    const Index grid = block / reorder.blocks;
    const Index index = reorder.source_block(grid, block % reorder.blocks);
    if (index < 0) {
      std::memset(target + block * bytes, reorder.fill, bytes);
    } else {
      std::memcpy(target + block * bytes, source + grid * reorder.source_grid_bytes + index * bytes, bytes);
    }
  });
}

}  // namespace beamsift::cpu
