#pragma once

#include <span>

#include "pipeline/core/stream.hpp"

namespace beamsift {

// One beam's samples as a read has left them, in rows or in heaps. Channels are in the input's order.
class RawSamples {
 public:
  // Some spectra of one channel, or some channels of one spectrum.
  struct Strip {
    enum class Axis { time, frequency };
    Axis axis = Axis::time;
    Index at = 0;
    Range along;
  };

  // `masked` counts channels by rising frequency. The header and the delivery must outlive this.
  RawSamples(const Header& header, const std::vector<Range>& masked, Region region, Rows rows,
             const Stream::Delivery& delivery, HeapShape heaps);

  const Region& region() const { return region_; }

  // Raises the strip's samples from `first` on by `sigmas` of the strip's own noise. Samples that are
  // missing, masked or constant are left alone, and their `sigmas` become 0. `key` decides how integers are
  // rounded.
  void raise(const Strip& strip, Index first, std::span<double> sigmas, std::uint64_t key);

 private:
  // Null if its heap is missing.
  std::byte* place(Index spectrum, Index channel) const;
  std::byte* place(const Strip& strip, Index along) const;
  float value_at(const std::byte* sample) const;
  // With NaN for those that hold no data.
  std::vector<float> load(const Strip& strip) const;
  bool padded_across_band(Index spectrum, Index channel) const;

  const Header& header_;
  Region region_;
  Rows rows_;
  HeapShape heaps_;
  std::span<const Index> heap_starts_;
  std::vector<Region> absent_;
};

}  // namespace beamsift
