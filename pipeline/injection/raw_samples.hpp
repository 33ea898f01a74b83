#pragma once

// Adds a signal to raw samples of any type, scaled by the noise that the samples themselves show.

#include <span>

#include "pipeline/core/stream.hpp"

namespace beamsift {

// A view of one beam's samples in host memory, as Source::read() or Stream::read() has left them: in rows, or
// in heaps. Spectra and channels are those of the whole input, and channels are in the input's order.
class RawSamples {
 public:
  // The samples over which noise is measured: some spectra of one channel, or some channels of one spectrum.
  struct Strip {
    enum class Axis { time, frequency };
    Axis axis = Axis::time;  // the direction in which the strip runs
    Index at = 0;            // its one channel, or its one spectrum
    Range along;             // its spectra, or its channels
  };

  // `region`, `rows`, `delivery` and `heaps` describe the read. Unlike the other channels here, `masked`
  // counts by rising frequency. The header, the samples and the delivery must outlive the view.
  RawSamples(const Header& header, const std::vector<Range>& masked, Region region, Rows rows,
             const Stream::Delivery& delivery, HeapShape heaps);

  const Region& region() const { return region_; }

  // Raises sample `first + i` along the strip by sigmas[i] standard deviations of the strip's noise. The
  // strip must lie in the region, and those samples in the strip. Samples that are missing, masked or
  // constant are left alone, and their `sigmas` are set to 0. Integers saturate, and are rounded at random in
  // a way that depends only on `key` and the sample's position.
  void raise(const Strip& strip, Index first, std::span<double> sigmas, std::uint64_t key);

 private:
  // The address of a sample, or null if its heap is missing.
  std::byte* place(Index spectrum, Index channel) const;
  std::byte* place(const Strip& strip, Index along) const;
  float value_at(const std::byte* sample) const;
  // The strip's values, with NaN for samples that are missing, masked or padding.
  std::vector<float> load(const Strip& strip) const;
  // Whether the sample lies in a run of equal channels that the searches will take for padding.
  bool padded_across_band(Index spectrum, Index channel) const;

  const Header& header_;
  Region region_;
  Rows rows_;
  HeapShape heaps_;
  std::span<const Index> heap_starts_;
  std::vector<Region> absent_;  // the gaps and the masked channels
};

}  // namespace beamsift
