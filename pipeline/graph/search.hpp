#pragma once

// What the graph needs from a search. A SearchKind (search_kind.hpp) plans a Search for an observation, and
// the Search starts a Pass over its data.

#include <functional>

#include "pipeline/core/candidate.hpp"
#include "pipeline/graph/block.hpp"
#include "pipeline/graph/memory_plan.hpp"
#include "pipeline/graph/plan.hpp"

namespace beamsift {

class InjectedSignal;
struct Outcome;
struct Turn;

// The device queues of one graph. The calibrating stage has one, and each searching thread has its own.
struct Queues {
  DeviceQueue& calibrating;
  std::span<const std::unique_ptr<DeviceQueue>> searching;  // and then the assisting one, if there is one
  std::span<const std::unique_ptr<DeviceQueue>> side;       // see MemoryPlan for these two
  std::span<const std::unique_ptr<DeviceQueue>> paired;
};

// One run of a search through an unbroken stretch of data. It holds all the state that changes. Each stage
// calls its own function from its own thread, with the blocks in the order in which they were read.
class Pass {
 public:
  // Work for a searching thread. The argument is the number of that thread's queue.
  using Task = std::function<Findings(int)>;
  // Gives out a task. If the search carries state, the numbered queue runs it; otherwise any free queue does.
  using HandOn = std::function<void(int, Task)>;

  virtual ~Pass() = default;

  // For the calibrating stage: prepares the block's samples, and hands on the tasks that search them. It may
  // wait for a free slot. It should drop `samples.views` as soon as it can, since they hold pages of the
  // buffer.
  virtual Findings calibrate(const Block& block, BlockSamples samples, const HandOn& hand_on) = 0;
  // For the calibrating stage, after the last block: hands on whatever work is left.
  virtual void drain(const HandOn& /*hand_on*/) {}
  // For the sifting stage, once all tasks up to this block's are done: returns the candidates that are
  // complete.
  virtual std::vector<Candidate> sift(const Block& block) = 0;
  // For the sifting stage, once every task is done: returns the other candidates.
  virtual std::vector<Candidate> sift_rest() { return {}; }
  // From any thread, after an error: makes every wait in the pass throw.
  virtual void abort() {}
};

// How the injector draws test signals for a search.
struct SignalModel {
  double spectra_covered;  // the most samples that one signal covers, counted in whole spectra
  // How many spectra the search may get past a signal's end before it gives that signal's last candidate.
  Index spectra_to_settle;
  // Makes the test signal for one Turn of the schedule (injection/injected_signal.hpp). In data with no known
  // end, a signal must never start before that of an earlier turn.
  std::function<std::unique_ptr<InjectedSignal>(Turn)> draw;
};

// Looks for signs that a file's header is wrong, which the search itself cannot see.
class Reviewer {
 public:
  virtual ~Reviewer() = default;
  // Gets each batch of candidates as the search gives it.
  virtual void note(const std::vector<Candidate>& candidates) = 0;
  // After the search: returns a warning for the user, or nothing. It may read `beams`, some of which may be
  // null.
  virtual std::string warning(const std::vector<Source*>& beams, const Outcome& outcome,
                              ThreadPool& pool) const = 0;
};

// One observation's search, planned but not yet run. It never changes, so any thread may use it. It must
// outlive whatever its functions return.
//
// The graph cuts the data into blocks: by tile (a stretch of the band), by window (a stretch of time) and by
// beams. It goes through a file tile by tile, and through a stream window by window. The defaults here suit a
// search that takes the whole band, one stripe of the buffer after another.
class Search {
 public:
  // A named figure of the plan, for the observation's record.
  using Figure = std::pair<const char*, std::variant<bool, Index, double, std::string>>;

  Search(const SearchKind& its_kind, double threshold) : kind(its_kind), snr(threshold) {}
  virtual ~Search() = default;

  virtual const Plan& plan() const = 0;
  // Cuts the search to fit the memory allowed. Throws MemoryError, with the figure that it needs, if it
  // cannot.
  virtual MemoryPlan plan_memory(const BackendLimits& limits, const BufferSettings& settings,
                                 Intake intake) const = 0;
  // Divides the band among up to `cards` GPUs, and returns a search of each part. Their candidates together
  // are this search's. Returns none if the search stays whole. A whole search can still spread its queues
  // over several GPUs, through MemoryPlan::workers.
  virtual std::vector<std::shared_ptr<const Search>> divide(Index /*cards*/) const { return {}; }
  // `memory` is what plan_memory() gave, and the queues have the memory that it asks for. Both outlive the
  // pass.
  virtual std::unique_ptr<Pass> start(const MemoryPlan& memory, Queues queues) const = 0;

  // How many windows data of so many spectra have, and the spectra of one of them.
  virtual Index windows(const MemoryPlan& memory, Index spectra) const {
    return ceil_div(spectra, memory.buffer.stripe_spectra);
  }
  virtual Range window(const MemoryPlan& memory, Index index, Index spectra) const {
    return Range{index, index + 1}.scaled(memory.buffer.stripe_spectra).within({0, spectra});
  }
  // A tile's channels by rising frequency: all that are read for it, and those whose signals it reports.
  virtual Range loaded(const MemoryPlan& /*memory*/, Index /*tile*/) const { return plan().band(); }
  virtual Range core(const MemoryPlan& /*memory*/, Index /*tile*/) const { return plan().band(); }
  // The beam that has this place in the buffer. Beams are read in the order of their places.
  virtual Index beam_read(Index place) const { return place; }
  // Whether each searching queue carries state from window to window, as in the pulse search. If so, windows
  // must not overlap.
  virtual bool carries_state() const { return true; }
  // How many spectra before the end of the last sifted block a candidate's cut-out can start.
  virtual Index lookback() const { return 0; }
  // For a search that carries state: the spectra over which a candidate's `flagged_channels` are judged, or
  // none. The candidate is as Pass::sift() gave it. They must start within lookback(), and should end before
  // the candidate can be given out, so that the size of a block does not change the result.
  virtual Range surroundings(const Candidate& /*candidate*/) const { return {}; }

  // How to draw test signals for this search, or nothing if they cannot be injected.
  virtual std::optional<SignalModel> signal_model(const InjectionSettings& /*settings*/) const { return {}; }
  virtual std::unique_ptr<Reviewer> reviewer() const { return nullptr; }
  // The candidates that noise alone should give in so many spectra, to within a factor of a few.
  virtual double expected_false_alarms(Index /*spectra*/) const { return 0; }
  // The plan's figures for the observation's record, once the observation is known to have so many spectra.
  virtual std::vector<Figure> figures(Index /*spectra*/) const { return {}; }
  // Sentences for the user: what will be searched, and what may go wrong with these data.
  virtual std::vector<std::string> describe(const MemoryPlan& /*memory*/) const { return {}; }
  virtual std::vector<std::string> cautions() const { return {}; }

  const SearchKind& kind;
  const double snr;  // the threshold
};

// These two describe a planned search, in sentences for the user.
// What will be searched, and in how much memory.
std::vector<std::string> describe(const Search& search, const MemoryPlan& memory);
// What may go wrong with these data and settings.
std::vector<std::string> cautions(const Search& search);

// What a kind of search needs from a back end: its own kernels, and the canceller's.
struct BeamKernels;
template <class Own>
struct KernelMakers {
  KernelMaker<Own> own;
  KernelMaker<BeamKernels> beams;
};

}  // namespace beamsift
