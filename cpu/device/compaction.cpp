#include <numeric>

#include "cpu/device/queue.hpp"

namespace beamsift::cpu {

void CpuQueue::exclusive_scan(Index* values, Index count) {
  std::exclusive_scan(values, values + count, values, Index{0});
}

Index CpuQueue::compact(const Compaction& compaction) {
  const std::uint64_t* keys = compaction.keys;
  Index* indices = compaction.scratch;
  // Every index is written, but only that of a non-zero key is kept, so the loop has no branch to mispredict.
  Index found = 0;
  for (Index i = 0; i < compaction.count; ++i) {
    indices[found] = i;
    found += keys[i] != 0 ? 1 : 0;
  }
  const Index kept = std::min(found, compaction.capacity);
  if (kept < found) {
    std::nth_element(indices, indices + kept, indices + found,
                     [&](Index a, Index b) { return keys[a] != keys[b] ? keys[a] > keys[b] : a < b; });
    std::sort(indices, indices + kept);
  }
  for (Index i = 0; i < kept; ++i) compaction.survivors[i] = {indices[i], keys[indices[i]]};
  return found;
}

}  // namespace beamsift::cpu
