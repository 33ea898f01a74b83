#include "pipeline/graph/heap_order.hpp"

#include "pipeline/device/arena.hpp"

namespace beamsift {

HeapOrder::HeapOrder(const Header& header, const MemoryPlan& memory, DeviceQueue* queue)
    : queue_(queue),
      shape_(memory.heaps),
      sample_bytes_(sample_bytes(header.sample_type)),
      page_bytes_(memory.buffer.page_bytes()) {
  const Index times = ceil_div(memory.buffer.stripe_spectra, shape_.spectra) + 1;
  const Index sub_bands = memory.buffer.row_bytes / (shape_.channels * sample_bytes_);
  Arena arena(queue != nullptr ? queue->memory() + memory.store_bytes : nullptr);
  pages_ = arena.take<std::byte>(memory.block_beams * page_bytes_);
  index_ = arena.take<Index>(memory.block_beams * times * sub_bands);
  bytes_ = arena.bytes();
}

// A grid is one spectrum, and its blocks are one row of each sub-band's heap. The source moves on by a
// block with each grid, so one index serves all the spectra of a heap.
void HeapOrder::apply(const Block& block, BlockSamples& samples) {
  const auto [spectra, channels] = block.heaps.region;
  const Range times = spectra.blocks(shape_.spectra);
  const Index sub_bands = channels.size() / shape_.channels;
  std::vector<Index> index = block.heaps.starts;
  for (Index i = 0; i < std::ssize(index); ++i) {
    const Index time = times.begin + i / sub_bands % times.size();
    if (index[i] >= 0) index[i] -= std::max<Index>(time * shape_.spectra - spectra.begin, 0);
  }
  queue_->write(index_, index);

  const Index block_bytes = shape_.channels * sample_bytes_;
  for (Index beam = 0; beam < block.beams.size(); ++beam) {
    std::byte* page = pages_ + beam * page_bytes_;
    queue_->reorder({.source = samples.runs[beam].front().first,
                     .target = page,
                     .index = index_ + beam * times.size() * sub_bands,
                     .block_bytes = block_bytes,
                     .blocks = sub_bands,
                     .grids = spectra.size(),
                     .source_grid_bytes = block_bytes,
                     .index_grid_stride = sub_bands,
                     .fill = kMissingByte,
                     .grids_per_index = shape_.spectra,
                     .first_grid = spectra.begin % shape_.spectra});
    samples.runs[beam] = {{page + (block.heaps.first_wanted - channels.begin) * sample_bytes_,
                           channels.size() * sample_bytes_, spectra.size()}};
  }
}

}  // namespace beamsift
