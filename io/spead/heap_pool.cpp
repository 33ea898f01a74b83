#include "io/spead/heap_pool.hpp"

namespace beamsift::io {
namespace {

constexpr double kUsualBufferS = 4;
// A thin stream gets more time than that, so that it can be replayed fast.
constexpr Index kLeastBufferBytes = 128 * kMebibyte;
constexpr Index kMostThinFrames = 4096;
// Reordering moves a heap by less than each of these.
constexpr double kAheadS = 0.5;
constexpr Index kAheadHeaps = 64;
constexpr Index kAheadFrames = 3;

Index frames_in(double seconds, const SpeadLayout& layout) {
  return std::llround(std::ceil(seconds / layout.heap_s()));
}

}  // namespace

HeapPool::HeapPool(const SpeadSettings& settings)
    : frame_bytes_(settings.layout.heaps_at_once() * settings.layout.heap_bytes()),
      frame_spectra_(settings.layout.heap.spectra),
      frames_ahead_(std::max({frames_in(kAheadS, settings.layout),
                              kAheadHeaps / settings.layout.heaps_at_once(), kAheadFrames})),
      spare_frames_(
          std::max({frames_in(settings.buffer_s.value_or(kUsualBufferS), settings.layout),
                    settings.buffer_s ? 0 : std::min(kLeastBufferBytes / frame_bytes_, kMostThinFrames),
                    frames_ahead_ + 3})) {}

Index HeapPool::frames_for(Index lookahead) const {
  return 2 * ceil_div(lookahead, frame_spectra_) + 1 + spare_frames_;
}

double HeapPool::bytes_for(Index lookahead) const {
  return static_cast<double>(frames_for(lookahead)) * static_cast<double>(frame_bytes_);
}

// Zeroing maps each page now, so that the receiver never waits for that.
void HeapPool::reserve(Index lookahead) {
  std::unique_lock lock(mutex_);
  while (std::ssize(frames_) < frames_for(lookahead)) {
    lock.unlock();
    std::vector<std::byte> frame(frame_bytes_);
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
