#pragma once

// The multibeam buffer, which carries raw samples from the stage that reads them to the kernels.
// residency.hpp explains stripes and pages, and moves.hpp decides which pages are on the device.

#include <condition_variable>
#include <memory>
#include <mutex>
#include <vector>

#include "pipeline/buffer/moves.hpp"
#include "pipeline/buffer/residency.hpp"
#include "pipeline/buffer/spectrum_run.hpp"
#include "pipeline/core/source.hpp"

namespace beamsift {

// A ring of [beam][time][channel] in the input's sample type, shared by one writer and several readers. Times
// count spectra from the start of the run and never wrap. Every call is safe from any thread.
//
//   writer:  hint_writing(stripe), then for each beam fill rows_to_write() and commit()
//   readers: hint_reading(beams, times), then hold a BeamView while kernels read it
//   whoever knows that the readers are done: release()
//
// The writer waits while the ring is full, so the ring's size bounds how far reading runs ahead of the
// search.
class MultibeamBuffer {
 public:
  // Keeps some of one beam's spectra in the back end's memory for as long as the view lives. The buffer must
  // outlive the view, and the view must outlive the kernels that read it.
  class BeamView {
   public:
    // Waits until the spectra are on the device. Throws std::logic_error if `times` have not been committed
    // or have been released, or if the views together hold more pages than the device has room for.
    BeamView(MultibeamBuffer& buffer, Index beam, Range times);

    // The spectra in order of time, with one run for each stripe.
    const std::vector<SpectrumRun>& runs() const { return runs_; }
    // The seconds that the view's pages took to upload. Only the first view of each upload counts it.
    double upload_s() const { return upload_s_; }

   private:
    // Gives the pages back, also if the view's constructor throws.
    struct Lease {
      MultibeamBuffer& buffer;
      std::vector<Index> pages;
      ~Lease();
    };
    Lease lease_;
    std::vector<SpectrumRun> runs_;
    double upload_s_ = 0;
  };

  // `residency` must have been made for the same shape.
  MultibeamBuffer(const BufferShape& shape, std::unique_ptr<Residency> residency);

  // Waits until the ring has room for `times`, which must begin where a stripe begins. Returns false after
  // abort(), and the writer must then stop.
  bool hint_writing(Range times);
  // Where to write one beam's spectra, from `time` to the end of its stripe. That is the host's memory,
  // unless the shape is `written_on_device`.
  Rows rows_to_write(Index beam, Index time);
  // Says that the first `row_bytes` of each spectrum of `times` are written. `times` lies within one stripe.
  // Kernels that write them must have finished.
  void commit(Index beam, Range times, Index row_bytes);

  // Announces the next read, so that its pages and the following ones start to load. It does not wait for
  // them.
  void hint_reading(Range beams, Range times);
  // Promises that no reader holds or will ask for a spectrum before `time`. The writer may then reuse the
  // stripes that lie wholly before it.
  void release(Index time);

  // Makes hint_writing() return false, in a writer that is waiting and in all later calls.
  void abort();
  // Forgets all samples and any abort(), for a new run from time 0. No view may be alive.
  void reset();

  // The bytes of samples loaded to the device since the last reset. A page that is loaded twice counts twice.
  Index uploaded_bytes() const;

 private:
  // What the buffer knows of a page beyond its PageState.
  struct Placement {
    Index device_index = -1;  // -1 while the page is not on the device
    Index leases = 0;         // the views that hold the page
    PageExtent extent;
    bool upload_reported = false;
  };

  Index page_of(Index beam, Index stripe) const { return stripe % shape_.stripes * shape_.beams + beam; }
  // Frees the page's device index. The caller holds the lock, as it does for move_pages().
  void vacate(Index page);
  // Starts the moves that plan_moves() asks for.
  void move_pages();

  BufferShape shape_;
  std::unique_ptr<Residency> residency_;
  mutable std::mutex mutex_;
  std::condition_variable room_;
  std::vector<PageState> pages_;
  std::vector<Placement> placements_;
  std::vector<Index> free_device_indices_;
  Hints hints_;
  Index oldest_stripe_ = 0;  // the first stripe that has not been released
  Index uploaded_bytes_ = 0;
  bool aborted_ = false;
};

}  // namespace beamsift
