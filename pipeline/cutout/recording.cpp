#include "pipeline/cutout/recording.hpp"

#include "pipeline/core/short_rows.hpp"

namespace beamsift {
namespace {

// Copies those `spectra` of a delivery of heaps to `out`, which has a row for each. A lost heap is left out.
void copy_in_order(Region region, std::byte* samples, const Stream::Delivery& delivery, HeapShape heaps,
                   Index sample_bytes, Range spectra, Rows out) {
  const Index piece_bytes = heaps.channels * sample_bytes;
  const Index sub_bands = region.channels.size() / heaps.channels;
  for (Index first = spectra.begin; first < spectra.end;) {
    const Index time = first / heaps.spectra;
    const Index end = std::min({first + kSpectraPerTurn, (time + 1) * heaps.spectra, spectra.end});
    const Index* starts = &delivery.heap_starts[(time - region.spectra.begin / heaps.spectra) * sub_bands];
    const Index within = first - std::max(time * heaps.spectra, region.spectra.begin);
    for (Index i = 0; i < sub_bands; ++i) {
      if (starts[i] < 0) continue;
      copy_short_rows({samples + (starts[i] + within) * piece_bytes, piece_bytes},
                      {out[first - spectra.begin] + i * piece_bytes, out.pitch_bytes}, end - first,
                      piece_bytes);
    }
    first = end;
  }
}

}  // namespace

class Recording::View final : public Source {
 public:
  View(std::shared_ptr<Recording> recording, Index beam, Index first)
      : recording_(std::move(recording)), beam_(recording_->beams_.at(beam)) {
    const std::lock_guard lock(recording_->mutex_);
    hold_ = recording_->viewed_.insert(first);
  }
  View(const View&) = delete;
  View& operator=(const View&) = delete;
  ~View() override {
    const std::lock_guard lock(recording_->mutex_);
    recording_->viewed_.erase(hold_);
  }

  const Header& header() const override { return beam_.header; }
  std::vector<Gap> read(Region region, Rows out, ThreadPool& /*pool*/) override {
    return recording_->read(beam_, region, out);
  }

 private:
  std::shared_ptr<Recording> recording_;
  BeamSlabs& beam_;
  std::multiset<Index>::iterator hold_;
};

Recording::Recording(std::vector<Header> beams, Index lookback, std::shared_ptr<SlabStore> store)
    : sample_bytes_(sample_bytes(beams.front().sample_type)),
      row_bytes_(beams.front().channels * sample_bytes_),
      slab_spectra_(store->slab_spectra()),
      lookback_(lookback),
      store_(std::move(store)) {
  for (Header& header : beams) beams_.emplace_back().header = std::move(header);
}

void Recording::advance(double seconds, bool written) {
  const std::lock_guard lock(mutex_);
  sifted_ += seconds / beams_.front().header.spectrum_s;
  if (written) released_ = std::llround(sifted_) - lookback_;
}

void Recording::restart_at(Index spectrum) {
  const std::lock_guard lock(mutex_);
  sifted_ = static_cast<double>(spectrum);
}

Index Recording::sifted() const {
  const std::lock_guard lock(mutex_);
  return std::llround(sifted_);
}

Index Recording::kept_from() const {
  const std::lock_guard lock(mutex_);
  return viewed_.empty() ? released_ : std::min(released_, *viewed_.begin());
}

std::shared_ptr<Source> Recording::view(Index beam, Index first) {
  return std::make_shared<View>(shared_from_this(), beam, first);
}

// Memory for a new slab. In order of preference: that of a slab that is no longer wanted, one from the
// store, or that of the beam's oldest slab if it ends before `needed_from`. Null if there is none of
// these.
std::shared_ptr<std::byte[]> Recording::take_memory(BeamSlabs& held, Index needed_from) {
  const auto take_before = [&](Index spectrum) {
    std::shared_ptr<std::byte[]> memory;
    if (!held.slabs.empty() && spectra_of(held.slabs.begin()->first).end <= spectrum)
      memory = std::move(held.slabs.extract(held.slabs.begin()).mapped().samples);
    return memory;
  };
  // Up to two old slabs go for each new one, so that the memory that a backlog took is given back.
  const Index unwanted = std::min(kept_from(), needed_from);
  take_before(unwanted - 2 * slab_spectra_);
  if (std::shared_ptr<std::byte[]> memory = take_before(unwanted)) return memory;

  if (std::shared_ptr<std::byte[]> memory = store_->take()) return memory;
  return take_before(needed_from);
}

void Recording::add(Index beam, Region region, Rows samples, const Stream::Delivery& delivery,
                    HeapShape heaps) {
  BeamSlabs& held = beams_[beam];
  const std::lock_guard lock(held.mutex);
  const Range band{0, held.header.channels};
  const Range numbers = region.spectra.blocks(slab_spectra_);
  // If spectra were skipped, the slab that was being filled lacks them.
  if (const auto open = held.slabs.find(held.end / slab_spectra_);
      open != held.slabs.end() && held.end < region.spectra.begin)
    open->second.missing.push_back({{held.end, region.spectra.begin}, band});
  held.end = std::max(held.end, region.spectra.end);

  for (Index number = numbers.begin; number < numbers.end; ++number) {
    const Range own = spectra_of(number);
    if (!held.slabs.contains(number))
      held.slabs.emplace(
          number, Slab{take_memory(held, region.spectra.begin), {{{own.begin, region.spectra.begin}, band}}});
    Slab& slab = held.slabs.at(number);
    if (!slab.samples) continue;
    for (const Gap& gap : delivery.gaps) {
      if (gap.region.spectra.overlaps(own)) slab.missing.push_back(gap.region);
    }

    const Range spectra = own.within(region.spectra);
    const Rows out{
        slab.samples.get() + (spectra.begin - own.begin) * row_bytes_ + region.channels.begin * sample_bytes_,
        row_bytes_};
    if (heaps) {
      copy_in_order(region, samples.data, delivery, heaps, sample_bytes_, spectra, out);
    } else {
      copy_short_rows({samples[spectra.begin - region.spectra.begin], samples.pitch_bytes}, out,
                      spectra.size(), region.channels.size() * sample_bytes_);
    }
  }
}

std::vector<Gap> Recording::read(BeamSlabs& held, Region region, Rows out) const {
  const std::lock_guard lock(held.mutex);
  std::vector<Gap> gaps{{{{held.end, kOpenEnded}, region.channels}}};
  const Range numbers = region.spectra.blocks(slab_spectra_);
  for (Index number = numbers.begin; number < numbers.end; ++number) {
    const Range own = spectra_of(number);
    const auto slab = held.slabs.find(number);
    if (slab == held.slabs.end() || !slab->second.samples) {
      gaps.push_back({{own, region.channels}});
      continue;
    }
    for (const Region& missing : slab->second.missing)
      gaps.push_back({{missing.spectra.within(own), missing.channels}});
    const std::byte* first = slab->second.samples.get() + region.channels.begin * sample_bytes_;
    const Range spectra = own.within(region.spectra);
    for (Index spectrum = spectra.begin; spectrum < spectra.end; ++spectrum) {
      std::memcpy(out[spectrum - region.spectra.begin], first + (spectrum - own.begin) * row_bytes_,
                  region.channels.size() * sample_bytes_);
    }
  }
  return gaps;
}

Stream::Delivery RecordedStream::read(Index beam, Region region, Rows out, ThreadPool& pool) {
  Delivery delivery = StreamTap::read(beam, region, out, pool);
  recording_.add(beam, region, out, delivery, heaps());
  return delivery;
}

std::optional<Range> RecordedStream::skip_shed() {
  const std::optional<Range> shed = StreamTap::skip_shed();
  if (shed) recording_.restart_at(shed->end);
  return shed;
}

}  // namespace beamsift
