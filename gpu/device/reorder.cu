#include "gpu/device/launch.cuh"
#include "gpu/device/queue.hpp"

namespace beamsift::gpu {
namespace {

// Thread i writes word i of the target, which is [grid][block][word]. So a warp's stores are contiguous, and
// so are its loads within a block.
template <class Word>
__global__ void reorder_kernel(Reorder reorder, Word fill) {
  const Index block_words = reorder.block_bytes / Index{sizeof(Word)};
  const Index block = thread_index() / block_words;
  const Index grid = block / reorder.blocks;
  if (grid >= reorder.grids) return;
  const Index index = reorder.source_block(grid, block % reorder.blocks);
  const Word* source =
      static_cast<const Word*>(reorder.source) + grid * (reorder.source_grid_bytes / Index{sizeof(Word)});
  static_cast<Word*>(reorder.target)[thread_index()] =
      index < 0 ? fill : source[index * block_words + thread_index() % block_words];
}

}  // namespace

void GpuQueue::reorder(const Reorder& reorder) {
  const Index bits = address_bits(reorder.source) | address_bits(reorder.target) | reorder.block_bytes |
                     reorder.source_grid_bytes;
  with_widest_word(bits, [&](auto fill) {
    memset(&fill, reorder.fill, sizeof(fill));
    const Index words = reorder.grids * reorder.blocks * reorder.block_bytes / Index{sizeof(fill)};
    launch(target_, words, reorder_kernel<decltype(fill)>, reorder, fill);
  });
}

}  // namespace beamsift::gpu
