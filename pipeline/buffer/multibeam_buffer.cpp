#include "pipeline/buffer/multibeam_buffer.hpp"

#include <numeric>
#include <stdexcept>
#include <utility>

namespace beamsift {

MultibeamBuffer::MultibeamBuffer(const BufferShape& shape, std::unique_ptr<Residency> residency)
    : shape_(shape), residency_(std::move(residency)) {
  reset();
}

void MultibeamBuffer::reset() {
  const std::lock_guard lock(mutex_);
  pages_.assign(shape_.pages(), {});
  placements_.assign(shape_.pages(), {});
  for (Index page = 0; shape_.written_on_device && page < shape_.pages(); ++page)
    placements_[page] = {.device_index = page, .upload_reported = true};
  free_device_indices_.resize(shape_.device_pages);
  std::iota(free_device_indices_.rbegin(), free_device_indices_.rend(), 0);
  hints_ = {.writing_stripes = {}, .reading_beams = {0, 1}, .reading_stripes = {0, 1}};
  oldest_stripe_ = 0;
  uploaded_bytes_ = 0;
  aborted_ = false;
}

bool MultibeamBuffer::hint_writing(Range times) {
  const Range stripes = times.blocks(shape_.stripe_spectra);
  std::unique_lock lock(mutex_);
  room_.wait(lock, [&] { return aborted_ || stripes.end <= oldest_stripe_ + shape_.stripes; });
  if (aborted_) return false;
  hints_.writing_stripes = stripes;
  for (Index stripe = stripes.begin; stripe < stripes.end; ++stripe) {
    for (Index beam = 0; beam < shape_.beams; ++beam) {
      const Index page = page_of(beam, stripe);
      residency_->prepare_write(page);
      pages_[page] = {.stripe = stripe, .beam = beam};
    }
  }
  move_pages();
  return true;
}

Rows MultibeamBuffer::rows_to_write(Index beam, Index time) {
  const std::lock_guard lock(mutex_);
  const Index page = page_of(beam, time / shape_.stripe_spectra);
  std::byte* rows =
      shape_.written_on_device ? residency_->device_page(page, page) : residency_->host_page(page);
  return {rows + time % shape_.stripe_spectra * shape_.row_bytes, shape_.row_bytes};
}

void MultibeamBuffer::commit(Index beam, Range times, Index row_bytes) {
  const Index stripe = times.begin / shape_.stripe_spectra;
  const Index page = page_of(beam, stripe);
  const std::lock_guard lock(mutex_);
  pages_[page].filled = true;
  placements_[page].extent = {times.end - stripe * shape_.stripe_spectra, row_bytes};
  move_pages();
}

void MultibeamBuffer::hint_reading(Range beams, Range times) {
  const Range stripes = times.blocks(shape_.stripe_spectra);
  const std::lock_guard lock(mutex_);
  // Readers race. A hint that arrives late must not bring back pages that other readers have finished with.
  if (std::tie(stripes.begin, stripes.end, beams.begin) <
      std::tie(hints_.reading_stripes.begin, hints_.reading_stripes.end, hints_.reading_beams.begin)) {
    return;
  }
  hints_.reading_beams = beams;
  hints_.reading_stripes = stripes;
  move_pages();
}

void MultibeamBuffer::release(Index time) {
  const std::lock_guard lock(mutex_);
  for (; oldest_stripe_ < time / shape_.stripe_spectra; ++oldest_stripe_) {
    for (Index beam = 0; beam < shape_.beams; ++beam) {
      const Index page = page_of(beam, oldest_stripe_);
      pages_[page].filled = false;
      if (pages_[page].resident) vacate(page);
    }
  }
  move_pages();
  room_.notify_all();
}

void MultibeamBuffer::abort() {
  const std::lock_guard lock(mutex_);
  aborted_ = true;
  room_.notify_all();
}

Index MultibeamBuffer::uploaded_bytes() const {
  const std::lock_guard lock(mutex_);
  return uploaded_bytes_;
}

void MultibeamBuffer::vacate(Index page) {
  pages_[page].resident = false;
  free_device_indices_.push_back(std::exchange(placements_[page].device_index, -1));
}

void MultibeamBuffer::move_pages() {
  if (shape_.written_on_device) return;
  for (const Move& move : plan_moves(pages_, hints_, shape_.beams, shape_.device_pages)) {
    if (move.kind == Move::Kind::evict) {
      residency_->evict(move.page);
      vacate(move.page);
      continue;
    }
    Placement& placement = placements_[move.page];
    residency_->load(move.page, free_device_indices_.back(), placement.extent);
    placement.device_index = free_device_indices_.back();
    free_device_indices_.pop_back();
    placement.upload_reported = false;
    pages_[move.page].resident = true;
    uploaded_bytes_ += placement.extent.rows * placement.extent.row_bytes;
  }
}

MultibeamBuffer::BeamView::BeamView(MultibeamBuffer& buffer, Index beam, Range times) : lease_{buffer, {}} {
  const BufferShape& shape = buffer.shape_;
  const Range stripes = times.blocks(shape.stripe_spectra);
  std::vector<bool> reported;
  {
    const std::lock_guard lock(buffer.mutex_);
    for (Index stripe = stripes.begin; stripe < stripes.end; ++stripe) {
      const Index page = buffer.page_of(beam, stripe);
      PageState& state = buffer.pages_[page];
      if (!state.filled || state.stripe != stripe) throw std::logic_error("times are not in the buffer");
      lease_.pages.push_back(page);
      state.leased = true;
      ++buffer.placements_[page].leases;
    }
    if (std::ranges::any_of(lease_.pages, [&](Index page) { return !buffer.pages_[page].resident; }))
      buffer.move_pages();
    for (const Index page : lease_.pages) {
      Placement& placement = buffer.placements_[page];
      if (placement.device_index < 0) throw std::logic_error("readers hold more pages than the device has");
      reported.push_back(std::exchange(placement.upload_reported, true));
      const std::byte* rows = buffer.residency_->device_page(page, placement.device_index);
      const Index first = buffer.pages_[page].stripe * shape.stripe_spectra;
      const Range wanted = times.shifted(-first).within({0, shape.stripe_spectra});
      runs_.push_back(SpectrumRun{rows, shape.row_bytes, shape.stripe_spectra}.part(wanted));
    }
  }
  // The lock is free during these waits, so the writer and the other readers go on.
  for (std::size_t i = 0; i < reported.size(); ++i) {
    const double seconds = buffer.residency_->wait(lease_.pages[i]);
    if (!reported[i]) upload_s_ += seconds;
  }
}

MultibeamBuffer::BeamView::Lease::~Lease() {
  const std::lock_guard lock(buffer.mutex_);
  for (const Index page : pages) buffer.pages_[page].leased = --buffer.placements_[page].leases > 0;
}

}  // namespace beamsift
