#include <cstring>

#include "gpu/device/launch.cuh"
#include "gpu/device/queue.hpp"

namespace beamsift::gpu {
namespace {

using Memory = MemoryRuntime::Memory;

// Thread i copies word i. Either side may be pinned host memory.
template <class Word>
__global__ void copy_kernel(Word* target, const Word* source, Index count) {
  if (thread_index() < count) target[thread_index()] = source[thread_index()];
}

// Thread i sets word i.
__global__ void fill_kernel(std::uint64_t* words, Index count, std::uint64_t value) {
  if (thread_index() < count) words[thread_index()] = value;
}

void copy(const LaunchTarget& where, void* target, const void* source, Index bytes) {
  with_widest_word(address_bits(target) | address_bits(source) | bytes, [&](auto word) {
    using Word = decltype(word);
    const Index count = bytes / Index{sizeof(Word)};
    launch(where, count, copy_kernel<Word>, static_cast<Word*>(target), static_cast<const Word*>(source),
           count);
  });
}

}  // namespace

void require_kernels(int card) {
  select(card);
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, reinterpret_cast<const void*>(fill_kernel)),
        "loading the kernels");
}

GpuQueue::GpuQueue(int card, int multiprocessors, Index memory_bytes)
    : memory_(allocate(card, Memory::device, memory_bytes)),
      scan_state_(allocate(card, Memory::device, kScanBytes)),
      staging_(allocate(card, Memory::pinned, kStagingBytes)),
      target_{card, multiprocessors} {}

void GpuQueue::wait_asleep() {
  select(target_.card);
  if (!finished_) finished_ = make_event();
  check(cudaEventRecord(finished_.get(), target_.stream.get()), "recording an event");
  check(cudaEventSynchronize(finished_.get()), "running kernels");
  staged_bytes_ = 0;
}

void GpuQueue::wait() {
  select(target_.card);
  check(cudaStreamSynchronize(target_.stream.get()), "running kernels");
  staged_bytes_ = 0;
}

std::byte* GpuQueue::stage(Index bytes) {
  if (staged_bytes_ + bytes > kStagingBytes) wait();
  std::byte* space = staging_.get() + staged_bytes_;
  // The next array must be aligned too, so that it is copied in the widest words.
  staged_bytes_ += round_up(bytes, kStagingAlignment);
  return space;
}

void GpuQueue::upload(void* target, const void* host, Index bytes) {
  for (Index done = 0; done < bytes; done += kStagingBytes) {
    const Index part = std::min(kStagingBytes, bytes - done);
    std::byte* space = stage(part);
    std::memcpy(space, static_cast<const std::byte*>(host) + done, part);
    copy(target_, static_cast<std::byte*>(target) + done, space, part);
  }
}

void GpuQueue::download(void* host, const void* source, Index bytes) {
  for (Index done = 0; done < bytes; done += kStagingBytes) {
    const Index part = std::min(kStagingBytes, bytes - done);
    std::byte* space = stage(part);
    copy(target_, space, static_cast<const std::byte*>(source) + done, part);
    wait();
    std::memcpy(static_cast<std::byte*>(host) + done, space, part);
  }
}

void GpuQueue::fetch(void* target, const void* source, Index bytes) {
  select(target_.card);
  check(cudaMemcpyAsync(target, source, bytes, cudaMemcpyDefault, target_.stream.get()),
        "copying between cards");
}

void GpuQueue::fill(std::uint64_t* words, Index count, std::uint64_t value) {
  launch(target_, count, fill_kernel, words, count, value);
}

}  // namespace beamsift::gpu
