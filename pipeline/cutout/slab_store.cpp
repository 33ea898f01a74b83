#include "pipeline/cutout/slab_store.hpp"

namespace beamsift {
namespace {

Index spectrum_bytes(const Header& header) { return header.channels * sample_bytes(header.sample_type); }

// A slab is one huge page if that wastes little. Otherwise it is the fewest spectra that fill a mebibyte.
Index slab_bytes_for(Index row_bytes, Index room_per_beam) {
  // Both are judgements. A beam's newest slab is half empty on average, and a slab's end may lack a spectrum.
  constexpr Index kFewestSlabs = 8;
  constexpr Index kFewestRows = 16;
  const bool huge =
      room_per_beam >= kFewestSlabs * kHugePageBytes && kFewestRows * row_bytes <= kHugePageBytes;
  return huge ? kHugePageBytes : round_up(kMebibyte, row_bytes);
}

}  // namespace

SlabStore::SlabStore(const Header& header, Index beams, RecordingRoom room)
    : beams_(beams),
      slab_bytes_(slab_bytes_for(spectrum_bytes(header), *room / beams)),
      slab_spectra_(slab_bytes_ / spectrum_bytes(header)),
      room_(std::move(room)),
      mapper_(slab_bytes_) {}

SlabStore::Slab SlabStore::take_from_room() {
  const bool allowed = room_->fetch_sub(slab_bytes_) >= slab_bytes_;
  MappedMemory memory = allowed ? mapper_.take() : nullptr;
  if (!memory) {
    *room_ += slab_bytes_;
    return nullptr;
  }
  const Unmap unmap = memory.get_deleter();
  return {memory.release(), [room = room_, bytes = slab_bytes_, unmap](std::byte* given) {
            unmap(given);
            *room += bytes;
          }};
}

void SlabStore::stock_up(Index spectra, Index most_bytes) {
  // The spectra may start in the middle of a slab.
  const Index count = std::min(beams_ * (ceil_div(spectra, slab_spectra_) + 1), most_bytes / slab_bytes_);
  for (Index i = 0; i < count; ++i) {
    Slab slab = take_from_room();
    if (!slab) return;
    // One write makes a page resident, and no page is smaller than this.
    constexpr Index kLeastPageBytes = 4096;
    for (Index byte = 0; byte < slab_bytes_; byte += kLeastPageBytes) slab[byte] = {};
    const std::lock_guard lock(mutex_);
    stock_.push_back(std::move(slab));
  }
}

SlabStore::Slab SlabStore::take() {
  std::unique_lock lock(mutex_);
  if (stock_.empty()) {
    lock.unlock();
    return take_from_room();
  }
  const Slab slab = std::move(stock_.back());
  stock_.pop_back();
  lock.unlock();
  return {slab.get(), [store = shared_from_this(), slab](std::byte*) {
            const std::lock_guard returning(store->mutex_);
            store->stock_.push_back(slab);
          }};
}

}  // namespace beamsift
