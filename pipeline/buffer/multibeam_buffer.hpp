#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <vector>

#include "pipeline/buffer/moves.hpp"
#include "pipeline/buffer/residency.hpp"
#include "pipeline/core/source.hpp"

namespace beamsift {

// A ring of [beam][time][channel] in the input's sample type, shared by one writer and several
// readers. Times count spectra from the start of the run and never wrap.
//
//   writer:  hint_writing(stripe), then for each beam fill host_rows() and commit()
//   readers: hint_reading(beams, times), then hold a BeamView while kernels read it
//   whoever knows that the readers are done: release()
class MultibeamBuffer {
 public:
  // One beam's spectra in the back end's memory. They stay there for the life of the view.
  class BeamView {
   public:
    BeamView(MultibeamBuffer& buffer, Index beam, Range times);

    const std::vector<const std::byte*>& rows() const { return rows_; }
    // The time spent on uploads that no earlier view has reported.
    double upload_s() const { return upload_s_; }

   private:
    struct Lease {
      MultibeamBuffer& buffer;
      std::vector<Index> pages;
      ~Lease();
    };
    Lease lease_;
    std::vector<const std::byte*> rows_;
    double upload_s_ = 0;
  };

  MultibeamBuffer(const BufferShape& shape, std::unique_ptr<Residency> residency);

  // Waits until the ring has room for `times`, which starts on a stripe. False after abort().
  bool hint_writing(Range times);
  Rows host_rows(Index beam, Index time);
  // The first `row_bytes` of each row of `times`, which lies in one stripe, are now written.
  void commit(Index beam, Range times, Index row_bytes);

  void hint_reading(Range beams, Range times);
  // No reader will ask for a time before this one.
  void release(Index time);

  void abort();
  // Forgets all samples, for a new run from time 0.
  void reset();

  Index uploaded_bytes() const;

 private:
  struct Placement {
    Index slot = -1;
    Index leases = 0;
    PageExtent extent;
    bool upload_reported = false;
  };

  Index page_of(Index beam, Index stripe) const { return stripe % shape_.stripes * shape_.beams + beam; }
  void vacate(Index page);
  void move_pages();

  BufferShape shape_;
  std::unique_ptr<Residency> residency_;
  mutable std::mutex mutex_;
  std::condition_variable room_;
  std::vector<PageState> pages_;
  std::vector<Placement> placements_;
  std::vector<Index> free_slots_;
  Hints hints_;
  Index oldest_stripe_ = 0;
  Index uploaded_bytes_ = 0;
  bool aborted_ = false;
};

}  // namespace beamsift
