#pragma once

// The interface to data that can be read in any order, such as a file. stream.hpp has the one for live data.

#include <cstddef>
#include <string>
#include <vector>

#include "pipeline/core/header.hpp"

namespace beamsift {

class ThreadPool;

// Samples that could not be read or were not searched, and the reason for the logs. Channels are in the
// input's order.
struct Gap {
  Region region;
  std::string reason;
};

// A view of samples in host memory, as [spectrum][channel]. `pitch_bytes` is the distance between spectra.
struct Rows {
  std::byte* data = nullptr;
  Index pitch_bytes = 0;

  std::byte* operator[](Index row) const { return data + row * pitch_bytes; }
};

// One beam's total intensity. Several threads may read the source of a file at once.
class Source {
 public:
  virtual ~Source() = default;

  // The reference is valid for as long as the source lives.
  virtual const Header& header() const = 0;

  // Writes `region` to `out`, in the header's sample type and the input's order of channels. The region must
  // lie within the header's spectra and channels, and its first sample goes to out[0]. The source may spread
  // the work over `pool`. Returns the parts that could not be read, where the contents of `out` are
  // undefined.
  virtual std::vector<Gap> read(Region region, Rows out, ThreadPool& pool) = 0;

  // Data that were lost after the header's last spectrum, such as a spectrum that the end of the file cut
  // short.
  virtual std::vector<Gap> lost_end() const { return {}; }
};

}  // namespace beamsift
