#pragma once

// Heaps are given their places one at a time, but copying them there takes ten times as long. So each copy is
// left to the thread that read the heap, which also still has it in its cache.

#include <deque>
#include <mutex>
#include <span>
#include <vector>

namespace beamsift::io {

// Copies that have been asked for and not yet made, by the buffer that they read from. Once the buffers have
// been added, any thread may call the other methods.
class DeferredCopies {
 public:
  // Buffers are numbered from 0 as they are added. A buffer must not change until finish() has been called
  // for it.
  void add_buffer(std::span<const std::byte> buffer) { buffers_.emplace_back().bytes = buffer; }

  // Notes the copy if `from` lies in one of the buffers. Other memory may not last, and is copied at once.
  void copy(std::span<const std::byte> from, std::byte* to);
  // Makes the copies from that buffer, or waits for the thread that is making them.
  void finish(std::size_t buffer);
  void finish_all();

 private:
  struct Buffer {
    std::span<const std::byte> bytes;
    std::mutex mutex;  // guards the copies, also while they are being made
    std::vector<std::pair<std::span<const std::byte>, std::byte*>> copies;
  };

  std::deque<Buffer> buffers_;
};

}  // namespace beamsift::io
