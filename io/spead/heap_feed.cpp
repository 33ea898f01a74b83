#include "io/spead/heap_feed.hpp"

#include <cstring>

namespace beamsift::io {
namespace {

std::vector<Header> beam_headers(const SpeadLayout& layout, Index timestamp) {
  std::vector<Header> headers(layout.beams);
  for (Index beam = 0; beam < layout.beams; ++beam) headers[beam] = layout.header(beam, timestamp);
  return headers;
}

// Adds a gap, or widens the last gap if that covers the same spectra in the channels just before.
void add_lost(std::vector<Gap>& gaps, Region region) {
  if (region.spectra.empty()) return;
  if (!gaps.empty() && gaps.back().region.spectra == region.spectra &&
      gaps.back().region.channels.end == region.channels.begin) {
    gaps.back().region.channels.end = region.channels.end;
  } else {
    gaps.push_back({region, "heaps were lost"});
  }
}

}  // namespace

HeapFeed::HeapFeed(const std::string& name, const SpeadLayout& layout, Index timestamp, HeapPool& pool)
    : Feed(name, beam_headers(layout, timestamp)), layout_(layout), pool_(pool) {}

bool HeapFeed::add(HeapFrame frame) {
  const std::lock_guard lock(mutex_);
  const Range spectra = Range{frame_count_, frame_count_ + 1}.scaled(layout_.heap.spectra);
  reach_ = frame.spectra > 0 && !frame.shed ? spectra.begin + frame.spectra : spectra.end;
  if (frame.shed && !cancelled_) {
    if (shed_.empty() || shed_.back().end < spectra.begin) shed_.push_back(spectra);
    shed_.back().end = spectra.end;
  } else if (frame.spectra > 0 && !cancelled_) {
    frames_.emplace(frame_count_, Stored{std::move(frame), time_now()});
  }
  ++frame_count_;
  arrived_.notify_all();
  return !cancelled_;
}

void HeapFeed::end(EndReport report) {
  const std::lock_guard lock(mutex_);
  report_ = std::move(report);
  arrived_.notify_all();
}

Stream::Reach HeapFeed::await(Index end) {
  std::unique_lock lock(mutex_);
  arrived_.wait(lock, [&] { return cancelled_ || report_ || reach_ >= end || !shed_.empty(); });
  awaited_ = std::min(end, shed_.empty() ? reach_ : shed_.front().begin);
  const auto last = frames_.lower_bound((awaited_ - 1) / layout_.heap.spectra);
  return {awaited_, awaited_ < end && shed_.empty(),
          last != frames_.end() ? last->second.arrived : time_now()};
}

const HeapFrame* HeapFeed::frame_at(Index index) const {
  const std::lock_guard lock(mutex_);
  const auto found = frames_.find(index);
  return found != frames_.end() ? &found->second.frame : nullptr;
}

Stream::Delivery HeapFeed::read(Index beam, Region region, Rows out, ThreadPool& /*pool*/) {
  const HeapShape shape = layout_.heap;
  const Index row_bytes = layout_.row_bytes();
  const Range indices = region.spectra.blocks(shape.spectra);
  const Range sub_bands = region.channels.blocks(shape.channels);
  const Index first_heap = beam * layout_.sub_bands();
  Delivery delivery{.heap_starts = std::vector<Index>(indices.size() * sub_bands.size(), -1)};
  std::vector<std::pair<Index, Index>> arrivals;  // the rank and the sub-band of each heap that is present
  for (Index index = indices.begin; index < indices.end; ++index) {
    const Index first = index * shape.spectra;
    const Range part = region.spectra.within({first, first + shape.spectra});
    const HeapFrame* frame = frame_at(index);
    arrivals.clear();
    for (Index sub_band = sub_bands.begin; sub_band < sub_bands.end; ++sub_band) {
      const HeapFrame::Place place =
          frame != nullptr ? frame->places[first_heap + sub_band] : HeapFrame::Place{};
      if (place.rank >= 0) arrivals.emplace_back(place.rank, sub_band);
      add_lost(delivery.gaps, {part.within({first + place.spectra, part.end}),
                               Range{sub_band, sub_band + 1}.scaled(shape.channels)});
    }
    std::ranges::sort(arrivals);
    Index start = (part.begin - region.spectra.begin) * sub_bands.size();
    for (const auto& [rank, sub_band] : arrivals) {
      const Index row = (first_heap + rank) * shape.spectra + part.begin - first;
      std::memcpy(out.data + start * row_bytes, frame->memory.get() + row * row_bytes,
                  part.size() * row_bytes);
      delivery.heap_starts[(index - indices.begin) * sub_bands.size() + sub_band - sub_bands.begin] = start;
      start += part.size();
    }
  }
  return delivery;
}

void HeapFeed::release(Index spectrum) {
  const std::lock_guard lock(mutex_);
  frames_.erase(frames_.begin(), frames_.lower_bound(spectrum / layout_.heap.spectra));
}

std::optional<Range> HeapFeed::skip_shed() {
  std::unique_lock lock(mutex_);
  if (shed_.empty()) return std::nullopt;
  frames_.erase(frames_.begin(), frames_.lower_bound(shed_.front().begin / layout_.heap.spectra));
  arrived_.wait(lock, [&] { return cancelled_ || report_ || reach_ > shed_.front().end; });
  const Range shed = shed_.front();
  shed_.pop_front();
  return shed;
}

void HeapFeed::cancel() {
  const std::lock_guard lock(mutex_);
  cancelled_ = true;
  arrived_.notify_all();
}

Feed::EndReport HeapFeed::end_report() {
  const std::lock_guard lock(mutex_);
  return report_.value_or(EndReport{});
}

void HeapFeed::close(const std::string& /*error*/) {
  cancel();
  release(kOpenEnded);
}

double HeapFeed::backlog_s() const {
  const std::lock_guard lock(mutex_);
  const auto waiting =
      std::distance(frames_.lower_bound(ceil_div(awaited_, layout_.heap.spectra)), frames_.end());
  return static_cast<double>(waiting) * layout_.heap_s();
}

}  // namespace beamsift::io
