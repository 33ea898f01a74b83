#pragma once

// The shape of the multibeam buffer, and the interface through which a back end gives the buffer its memory.
//
// The buffer is a ring of stripes. A stripe is a stretch of time in all beams. A page is one beam's part of
// one stripe, as [spectrum][channel], and is the unit that moves between the host and the device:
//
//               stripe 0   stripe 1   stripe 2   (stripe 3 reuses the pages of stripe 0)
//     beam 0    page 0     page 2     page 4
//     beam 1    page 1     page 3     page 5
//
// The host holds every page. The device may have room for fewer, so a page that is on the device also has a
// device index, from 0 to `device_pages` - 1, which says where it lies there.
//
// A beamformer writes on the device instead. The host then holds no page, the device has room for all, and a
// page's device index is its own number. No page is ever loaded or evicted, since it has no other copy.

#include <cstddef>

#include "pipeline/core/range.hpp"

namespace beamsift {

// The dimensions of the ring, which the memory planner chooses.
struct BufferShape {
  Index beams = 1;
  Index stripes = 1;  // in the ring
  Index stripe_spectra = 1;
  Index row_bytes = 0;     // from one spectrum of a page to the next
  Index device_pages = 1;  // how many pages the device has room for
  bool written_on_device = false;

  Index pages() const { return beams * stripes; }
  Index page_bytes() const { return stripe_spectra * row_bytes; }
  Index ring_bytes() const { return pages() * page_bytes(); }
  Index host_bytes() const { return written_on_device ? 0 : ring_bytes(); }
  Index device_bytes() const { return device_pages * page_bytes(); }
};

// The part of a page that holds samples: the first `row_bytes` of the first `rows` spectra. It is less than
// the whole page in the last stripe of the data, or for a tile at the edge of the band.
struct PageExtent {
  Index rows = 0;
  Index row_bytes = 0;
};

// Owns the buffer's memory, and moves pages when MultibeamBuffer says so. It makes no decisions. The buffer
// makes every call under its own lock, except wait(), which readers call from any thread. On a GPU, the calls
// throw DeviceError if the GPU fails.
class Residency {
 public:
  virtual ~Residency() = default;

  // Where a writer on the host puts the page's samples.
  virtual std::byte* host_page(Index page) = 0;
  // Where kernels read the page, once it has been loaded to device index `index` and wait() has returned.
  // A writer on the device puts the samples there.
  virtual std::byte* device_page(Index page, Index index) = 0;

  // Returns once the writer may overwrite the page.
  virtual void prepare_write(Index page) = 0;
  // Starts to bring the samples in `extent` to the device, and does not wait. Moves run in the order of the
  // calls.
  virtual void load(Index page, Index index, PageExtent extent) = 0;
  // Gives up the page's room on the device, and does not wait. The samples stay available on the host.
  virtual void evict(Index page) = 0;
  // Waits for the page's latest move, and returns the seconds that the move took.
  virtual double wait(Index page) = 0;
};

}  // namespace beamsift
