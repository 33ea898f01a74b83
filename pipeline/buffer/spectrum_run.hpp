#pragma once

#include <cstddef>
#include <vector>

#include "pipeline/core/range.hpp"

namespace beamsift {

// A view of consecutive raw spectra that lie evenly spaced in the back end's memory, as those of one page do.
struct SpectrumRun {
  const std::byte* first;
  Index pitch_bytes;
  Index count;

  // The address of a spectrum. The last stands in for any after it, so that a kernel may read whole tiles.
  BEAMSIFT_KERNEL const std::byte* operator[](Index spectrum) const {
    return first + (spectrum < count ? spectrum : count - 1) * pitch_bytes;
  }
  SpectrumRun part(Range spectra) const { return {(*this)[spectra.begin], pitch_bytes, spectra.size()}; }
};

// The address of each spectrum of the runs, in order.
inline std::vector<const std::byte*> addresses_of(const std::vector<SpectrumRun>& runs) {
  std::vector<const std::byte*> addresses;
  for (const SpectrumRun& run : runs) {
    for (Index spectrum = 0; spectrum < run.count; ++spectrum) addresses.push_back(run[spectrum]);
  }
  return addresses;
}

}  // namespace beamsift
