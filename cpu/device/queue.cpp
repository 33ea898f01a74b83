#include "cpu/device/queue.hpp"

namespace beamsift::cpu {

void CpuQueue::upload(void* target, const void* host, Index bytes) {
  std::copy_n(static_cast<const std::byte*>(host), bytes, static_cast<std::byte*>(target));
}

void CpuQueue::download(void* host, const void* source, Index bytes) { upload(host, source, bytes); }

void CpuQueue::clear(std::uint64_t* words, Index count) { std::fill_n(words, count, 0); }

}  // namespace beamsift::cpu
