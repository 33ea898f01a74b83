#pragma once

// Runs the first pass of the pulse search of some beams, and gives the fits access to their history.

#include <deque>
#include <functional>
#include <span>
#include <vector>

#include "pipeline/core/crew.hpp"
#include "pipeline/pulse/cleaning/cleaner.hpp"
#include "pipeline/pulse/erasure_log.hpp"
#include "pipeline/pulse/workspace.hpp"

namespace beamsift {

// What the first pass hands to the fits after one chunk.
struct SearchedChunk {
  // The cells that hold a peak (first_pass/partial_sums.hpp), in order of their index, which is beam *
  // SumPlan::cells + cell.
  std::vector<Survivor> cells;
  Index first;   // the chunk's first spectrum
  Index stored;  // these two are of the last chunk that had data
  Index received;
};

// Follows a fixed set of beams through an observation, and numbers them from 0. Its calls may throw what
// DeviceQueue's do. They form two groups, and a different thread may use each.
class PulseEngine {
 public:
  // The memory of the queue of `fitting` must have room for a PulseWorkspace of the same arguments. That of
  // `searching` may be the same queue, or another of the same worker. The plan and the queues must outlive
  // the engine, and so must the crew.
  PulseEngine(const PulsePlan& plan, Index beams, Leeway leeway, std::unique_ptr<PulseKernels> fitting,
              std::unique_ptr<PulseKernels> searching, Crew::Member member);

  const PulsePlan& plan() const { return plan_; }
  Index beams() const { return work_.first_pass.beams; }
  // The rest of the queue's memory.
  std::byte* memory_after() const { return queue_.memory() + work_.bytes; }

  // The first pass. For each chunk, call append() and search(). After the last, call search() until
  // drained(). It may be up to Leeway::lead chunks ahead of the chunk that the fits see.

  // Makes the samples of impulses absent in one beam of the chunk that is to be appended next. `impulses` are
  // as in CleanChunk, and may be those of other beams.
  void mask(const CleanChunk& chunk, Index beam, std::span<const std::vector<Blip>> impulses);
  // Takes the next chunk. The engine's beam 0 is the chunk's `first_beam`. The samples must stay in place
  // until search() has returned.
  void append(const CleanChunk& chunk, Index first_beam);
  // Runs the first pass over the next chunk, or over zeros if none was appended.
  SearchedChunk search();
  // Whether the last of the data has passed through every partial sum, so that search() can find no more.
  bool drained() const { return first_pass_.drained(); }

  // The fits. For each result of search(), call reveal(), and fit with sum_series() and erase().

  // Lets the fits see the next chunk. Until then they see the history as it was before that chunk.
  void reveal(const SearchedChunk& chunk);
  // How many spectra have been revealed, in whole chunks. It goes on past the end of the data.
  Index searched() const { return searched_; }
  // How many spectra the fits can see, in whole chunks.
  Index stored() const { return revealed_.end; }
  // stored(), less the padding of a last chunk that is short.
  Index received() const { return std::min(received_, stored()); }
  // Returns the answers to the requests, one after another.
  std::vector<SeriesSample> sum_series(std::span<const SeriesRequest> requests);
  // Takes the tracks out of the history. The first pass's partial sums keep them.
  void erase(std::span<const Erasure> erasures);
  // Waits until the history has taken all changes.
  void wait() { queue_.wait(); }
  // A loop on the host whose steps are independent, so that idle threads may take some.
  void for_each(Index count, const Crew::Body& body) { member_.for_each(count, body); }

  // Looking back, which is for the fits' thread too. Up to Leeway::lag chunks may be revealed after the
  // oldest mark. A compact history must have no marks when it changes.

  // Marks the present state of the history.
  void mark() { marks_.push_back({revealed_.end, log_.count()}); }
  // Whether erase() can take these without spoiling a mark. If not, the marks must be dropped first.
  bool can_erase(std::span<const Erasure> erasures) const {
    return marks_.empty() || log_.has_room_for(erasures);
  }
  // Calls `work` with the history as it was at the oldest mark. It may only sum series.
  void look_back(const std::function<void()>& work);
  // Forgets the oldest mark.
  void drop_mark();

 private:
  struct Mark {
    Index stored;
    Index erasures;  // as ErasureLog::count()
  };

  void apply(std::span<const AppliedErasure> erasures, bool swaps);

  const PulsePlan& plan_;
  Crew::Member member_;
  std::unique_ptr<PulseKernels> kernels_;  // of the fits
  std::unique_ptr<PulseKernels> searching_;
  DeviceQueue& queue_ = kernels_->queue;
  PulseWorkspace work_;
  FirstPass first_pass_;
  History revealed_ = first_pass_.history();
  CompactHistory compact_ = work_.first_pass.compact;
  SearchedChunk appended_{};
  Index searched_ = 0;
  Index received_ = 0;
  ErasureLog log_{plan_, work_.saved_bytes};
  std::deque<Mark> marks_;
  bool must_undo_ = false;  // it is looking back, and the logged erasures are still in the history
};

}  // namespace beamsift
