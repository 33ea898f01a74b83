#include "io/spead/heap_pool.hpp"

#include "pipeline/core/mapped_memory.hpp"

namespace beamsift::io {
namespace {

// The data that may wait for the search if `buffer_s` is unset. More rides out a longer stall and costs
// memory. This and the following values are judgements and not measurements.
constexpr double kUsualBufferS = 4;
// A stream with a low data rate gets this much memory even if that holds more time, so that it can be
// replayed faster than real time. The count of its frames is limited too.
constexpr Index kLeastBufferBytes = 128 * kMebibyte;
constexpr Index kMostThinFrames = 4096;
// The network and the senders are taken to put a heap out of order by less than the largest of these three.
// Larger values tolerate more disorder, but believe a timestamp that is further off.
constexpr double kAheadS = 0.5;
constexpr Index kAheadHeaps = 64;
constexpr Index kAheadFrames = 3;

Index frames_in(double seconds, const SpeadLayout& layout) {
  return std::llround(std::ceil(seconds / layout.heap_s()));
}

}  // namespace

HeapPool::HeapPool(const SpeadSettings& settings)
    : frame_bytes_(settings.layout.heaps_per_frame() * settings.layout.heap_bytes()),
      frame_spectra_(settings.layout.heap.spectra),
      frames_ahead_(std::max({frames_in(kAheadS, settings.layout),
                              kAheadHeaps / settings.layout.heaps_per_frame(), kAheadFrames})),
      spare_frames_(
          std::max({frames_in(settings.buffer_s.value_or(kUsualBufferS), settings.layout),
                    settings.buffer_s ? 0 : std::min(kLeastBufferBytes / frame_bytes_, kMostThinFrames),
                    frames_ahead_ + 3})) {}

// The reader holds one lookahead while the next arrives, and may start in the middle of a frame.
Index HeapPool::frames_for(Index lookahead) const {
  return 2 * ceil_div(lookahead, frame_spectra_) + 1 + spare_frames_;
}

double HeapPool::bytes_for(Index lookahead) const {
  return static_cast<double>(frames_for(lookahead)) * static_cast<double>(frame_bytes_);
}

void HeapPool::reserve(Index lookahead) {
  std::unique_lock lock(mutex_);
  while (std::ssize(frames_) < frames_for(lookahead)) {
    lock.unlock();
    std::vector<std::byte> frame = resident_zeros(frame_bytes_);
    lock.lock();
    free_.push_back(frames_.emplace_back(std::move(frame)).data());
  }
}

HeapPool::Memory HeapPool::take() {
  const std::lock_guard lock(mutex_);
  if (free_.empty()) return {};
  Memory memory(free_.back(), {this});
  free_.pop_back();
  return memory;
}

bool HeapPool::mostly_free() const {
  const std::lock_guard lock(mutex_);
  return 4 * free_.size() >= 3 * frames_.size();
}

void HeapPool::Return::operator()(std::byte* memory) const {
  const std::lock_guard lock(pool->mutex_);
  pool->free_.push_back(memory);
}

}  // namespace beamsift::io
