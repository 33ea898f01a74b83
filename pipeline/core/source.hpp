#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "pipeline/core/header.hpp"

namespace beamsift {

class ThreadPool;

// Samples that were not searched. Channels are in the input's order.
struct Gap {
  Region region;
  std::string reason;
};

// Rows of samples in host memory.
struct Rows {
  std::byte* data = nullptr;
  Index pitch_bytes = 0;

  std::byte* operator[](Index row) const { return data + row * pitch_bytes; }
};

// One beam's total intensity. A file may be read by several threads at once.
class Source {
 public:
  virtual ~Source() = default;

  virtual const Header& header() const = 0;

  // Writes `region`, which lies inside the header's extent, to `out` in the header's sample type.
  // Returns the parts that could not be read; what `out` holds there is undefined.
  virtual std::vector<Gap> read(Region region, Rows out, ThreadPool& pool) = 0;

  // Damage beyond the header's extent, such as a last spectrum cut short.
  virtual std::vector<Gap> lost_tail() const { return {}; }
};

}  // namespace beamsift
