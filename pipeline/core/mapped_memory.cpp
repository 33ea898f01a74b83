#include "pipeline/core/mapped_memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>

namespace beamsift {
namespace {

Index bytes_past_boundary(const std::byte* memory, Index alignment) {
  return static_cast<Index>(reinterpret_cast<std::uintptr_t>(memory) % alignment);
}

// The memory must not have been touched yet.
void prefer_huge_pages(std::byte* memory, Index bytes) {
  if (bytes < kHugePageBytes) return;
  const Index before = bytes_past_boundary(memory, sysconf(_SC_PAGESIZE));
  madvise(memory - before, before + bytes, MADV_HUGEPAGE);
}

}  // namespace

void Unmap::operator()(std::byte* memory) const { munmap(memory, bytes); }

MappedMemory map_memory(Index bytes) {
  const Index slack = bytes % kHugePageBytes == 0 ? kHugePageBytes : 0;
  void* mapped = mmap(nullptr, bytes + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return {};
  auto* memory = static_cast<std::byte*>(mapped);
  if (slack > 0) {
    // Linux maps downwards, so the highest aligned place adjoins the block before. The two then count as one
    // against its limit on the number of mappings.
    const Index after = bytes_past_boundary(memory, kHugePageBytes);
    munmap(memory, slack - after);
    memory += slack - after;
    if (after > 0) munmap(memory + bytes, after);
  }
  prefer_huge_pages(memory, bytes);
  return {memory, Unmap{bytes}};
}

BlockMapper::BlockMapper(Index block_bytes) : block_bytes_(round_up(block_bytes, sysconf(_SC_PAGESIZE))) {}

MappedMemory BlockMapper::take() {
  // The value is a judgement: a larger one saves little more, and takes more address space.
  constexpr Index kMappedAtOnce = 128 * kMebibyte;
  const std::lock_guard lock(mutex_);
  if (!rest_) rest_ = map_memory(round_up(kMappedAtOnce, block_bytes_));
  if (!rest_) return map_memory(block_bytes_);
  const Index left = rest_.get_deleter().bytes - block_bytes_;
  MappedMemory block(rest_.release(), Unmap{block_bytes_});
  if (left > 0) rest_ = {block.get() + block_bytes_, Unmap{left}};
  return block;
}

std::vector<std::byte> resident_zeros(Index bytes) {
  std::vector<std::byte> memory;
  memory.reserve(bytes);
  prefer_huge_pages(memory.data(), bytes);
  memory.resize(bytes);
  return memory;
}

}  // namespace beamsift
