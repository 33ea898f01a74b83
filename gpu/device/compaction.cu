// Compaction on the GPU. For a given cut, one kernel flags the keys, a scan turns the flags into positions,
// and a second kernel writes the survivors there. All keys above the cut survive, and keys equal to it fill
// the room that is left, earliest first. The cut is 0 unless the non-zero keys exceed the capacity.

#include "gpu/device/launch.cuh"
#include "gpu/device/queue.hpp"

namespace beamsift::gpu {
namespace {

// One scan counts two things: keys above the cut in the low half of a word, and keys equal to it in the high
// half.
constexpr int kTieShift = 32;
__host__ __device__ Index above(Index counts) { return counts & 0xffffffff; }
__host__ __device__ Index ties(Index counts) { return counts >> kTieShift; }

// Thread i flags key i. One more thread writes a zero after the last flag, where the scan will leave the
// totals.
__global__ void flag_kernel(Compaction compaction, std::uint64_t cut) {
  const Index i = thread_index();
  if (i > compaction.count) return;
  const std::uint64_t key = i < compaction.count ? compaction.keys[i] : 0;
  compaction.scratch[i] = key > cut ? 1 : (key == cut && key != 0 ? Index{1} << kTieShift : 0);
}

// Thread i writes key i, if it survives, after the survivors that the scan counted before it.
__global__ void scatter_kernel(Compaction compaction, std::uint64_t cut) {
  const Index i = thread_index();
  if (i >= compaction.count) return;
  const std::uint64_t key = compaction.keys[i];
  if (key == 0 || key < cut) return;
  const Index before = compaction.scratch[i];
  const Index room = compaction.capacity - above(compaction.scratch[compaction.count]);
  if (key == cut && ties(before) >= room) return;
  compaction.survivors[above(before) + (ties(before) < room ? ties(before) : room)] = {i, key};
}

}  // namespace

Index GpuQueue::compact(const Compaction& compaction) {
  const auto count_above = [&](std::uint64_t cut) {
    launch(target_, compaction.count + 1, flag_kernel, compaction, cut);
    exclusive_scan(compaction.scratch, compaction.count + 1);
    return above(read(compaction.scratch + compaction.count, 1).front());
  };
  const Index found = count_above(0);
  std::uint64_t cut = 0;
  if (found > compaction.capacity) {
    // Finds the highest cut that still overflows, bit by bit; the next is the lowest that fits. That takes 64
    // scans, but overflow is rare, and a sort would need memory to be set aside for it.
    for (int bit = 63; bit >= 0; --bit) {
      const std::uint64_t higher = cut | std::uint64_t{1} << bit;
      if (count_above(higher) > compaction.capacity) cut = higher;
    }
    count_above(++cut);
  }
  if (found > 0) launch(target_, compaction.count, scatter_kernel, compaction, cut);
  return found;
}

}  // namespace beamsift::gpu
