#pragma once

#include <cstddef>
#include <memory>

#include "pipeline/core/range.hpp"

namespace beamsift {

// The ring is `stripes` stripes of time. A page is one beam's part of one stripe, [time][channel],
// and is the unit that moves. The device has room for `device_pages` of them, each in a slot.
struct BufferShape {
  Index beams = 1;
  Index stripes = 1;
  Index stripe_spectra = 1;
  Index row_bytes = 0;
  Index device_pages = 1;

  Index pages() const { return beams * stripes; }
  Index page_bytes() const { return stripe_spectra * row_bytes; }
  Index host_bytes() const { return pages() * page_bytes(); }
  Index device_bytes() const { return device_pages * page_bytes(); }
};

// The part of a page that holds samples: a tile or a stripe at the edge of the data is smaller.
struct PageExtent {
  Index rows = 0;
  Index row_bytes = 0;
};

// Owns the buffer's memory and carries out its moves. wait() may be called from any thread; the
// buffer serialises the other calls.
class Residency {
 public:
  virtual ~Residency() = default;

  virtual std::byte* host_page(Index page) = 0;
  virtual const std::byte* device_page(Index page, Index slot) = 0;

  // Returns once the host may overwrite the page.
  virtual void prepare_write(Index page) = 0;
  // Both start a move, in call order, and return at once.
  virtual void load(Index page, Index slot, PageExtent extent) = 0;
  virtual void evict(Index page) = 0;
  // Waits for the page's last load, and returns the seconds that it took.
  virtual double wait(Index page) = 0;
};

}  // namespace beamsift
