// One run of the pulse search. The calibrating stage cleans each block into a slot, and an assisting thread
// removes its impulses and runs the canceller. Each searching thread then follows its own beams through the
// block's chunks, and the threads pool their pulses on the burst board.

#include <optional>

#include "pipeline/graph/progress.hpp"
#include "pipeline/pulse/burst_board.hpp"
#include "pipeline/pulse/cleaning/impulse_remover.hpp"
#include "pipeline/pulse/kind.hpp"
#include "pipeline/pulse/memory.hpp"
#include "pipeline/pulse/readings.hpp"

namespace beamsift {
namespace {

// One searching thread's work: the first pass, the fits and the sightings, for a fixed range of beams. Each
// chunk is searched alone, so the size of a block cannot change the result.
class BeamSearcher {
 public:
  // `arrivals` is null if the device queue can read the slots. A queue on another GPU cannot, and `arrivals`
  // is then room in its own memory for one chunk of its beams.
  BeamSearcher(const PulsePlan& plan, const GroupReading& reading, Range beams,
               std::unique_ptr<PulseKernels> kernels, std::byte* arrivals, BurstBoard& board,
               Crew::Member member)
      : reading_(reading),
        beams_(beams),
        queue_(kernels->queue),
        arrivals_(reinterpret_cast<std::int16_t*>(arrivals)),
        engine_(plan, beams.size(), std::move(kernels), member),
        tracker_(engine_),
        board_(board) {}

  // Unless `at_once` is set, the chunk's bursts are sighted only during the next call.
  Findings search(const CleanChunk& chunk, bool at_once) {
    Findings findings;
    arrivals_ == nullptr ? append(chunk, beams_.begin, chunk.impulses)
                         : append(fetched(chunk), 0, chunk.impulses);
    advance(findings, false);
    if (at_once) sight(findings, posted_);
    return findings;
  }

  // Finishes the search. A track that runs off the end of the data still has its highest channels in the
  // partial sums' rings.
  Findings drain() {
    Findings findings;
    while (!engine_.drained()) advance(findings, false);
    advance(findings, true);
    sight(findings, posted_);
    return findings;
  }

 private:
  // This thread's beams start at the chunk's `first_beam`. `impulses` has those of all threads' beams.
  void append(const CleanChunk& chunk, Index first_beam, std::span<const std::vector<Blip>> impulses) {
    const PulsePlan& plan = engine_.plan();
    for (Index beam = 0; beam < beams_.size(); ++beam) {
      if (beams_.begin + beam != plan.field.mean()) {
        tracker_.remember(beam, impulses[beams_.begin + beam]);
        if (plan.field.measures) tracker_.note_removed(beam, impulses[beams_.begin + beam]);
        continue;
      }
      // An impulse that cleaning removed from some beams is still in those where it was too weak to notice,
      // and so is bright in their mean.
      engine_.mask(chunk, first_beam + beam, impulses);
      tracker_.remember(beam, *std::ranges::max_element(impulses, {}, &std::vector<Blip>::size));
    }
    engine_.append(chunk, first_beam);
  }

  // Copies this thread's beams of the chunk to `arrivals_`.
  CleanChunk fetched(const CleanChunk& chunk) {
    const PulsePlan& plan = engine_.plan();
    queue_.fetch(arrivals_, chunk.of_beams(plan, beams_).samples,
                 CleanChunk::shape(plan).bytes(beams_.size()));
    return {arrivals_,
            chunk.spectra,
            {chunk.live.begin() + beams_.begin * kEighths, chunk.live.begin() + beams_.end * kEighths}};
  }

  // Searches and fits one chunk. The bursts of the chunk before are sighted on the history as that chunk left
  // it, but as late as can be. By then the other threads have mostly posted it, and there is little to wait
  // for.
  void advance(Findings& findings, bool last) {
    Stopwatch watch;
    const std::vector<Survivor> cells = engine_.search();
    findings.times.search += watch.lap();
    const Index earlier = posted_;
    const auto sight_earlier = [&] {
      findings.times.refine += watch.lap();
      sight(findings, earlier);
      watch.lap();
    };
    const auto look_back = [&] { engine_.look_back(sight_earlier); };
    if (!engine_.can_look_back()) sight_earlier();
    engine_.reveal();
    ChunkPulses news = tracker_.advance(cells, last, look_back);
    for (Pulse& pulse : news.found) pulse.beam += beams_.begin;
    for (Pulse& pulse : news.waiting) pulse.beam += beams_.begin;
    if (reading_.posts) {
      board_.post(posted_, news);
      findings.dropped += news.dropped;
    }
    ++posted_;
    look_back();
    if (!last) tracker_.forget_erased();
  }

  // Measures in this thread's beams the bursts of the chunk before `end`, unless that has been done.
  void sight(Findings& findings, Index end) {
    if (sighted_ >= end || !reading_.sights) return;
    const std::span<Burst> bursts = board_.await(sighted_++);
    const Stopwatch watch;
    sight_bursts(engine_, tracker_, beams_.begin, bursts);
    findings.times.sift += watch.seconds();
  }

  GroupReading reading_;
  Range beams_;
  DeviceQueue& queue_;
  std::int16_t* arrivals_;
  PulseEngine engine_;
  PulseTracker tracker_;
  BurstBoard& board_;
  Index posted_ = 0;  // both count chunks
  Index sighted_ = 0;
};

// Pass states the contract of each function. A block has all the beams and a whole number of chunks, and
// gives one task to each searching thread. The tasks hold the block's slot until the last of them ends.
class PulsePass final : public Pass {
 public:
  PulsePass(const PulsePlan& plan, const MemoryPlan& memory, Queues queues,
            KernelMakers<PulseKernels> kernels)
      : plan_(plan),
        memory_(memory),
        queues_(queues),
        kernels_(kernels),
        store_(plan, memory, queues.calibrating.memory()),
        crew_(memory.queues + 1),
        cleaner_(plan, store_.cleaner, kernels.own(queues.calibrating), seekers()),
        slots_(memory.slots),
        board_(plan, memory.queues * reading_.groups, crew_),
        searchers_(memory.queues) {
    start_assisting();
    for (int queue = 0; queue < memory.queues; ++queue) start_searching(reading_, queue);
  }

  Findings calibrate(const Block& block, BlockSamples samples, const HandOn& hand_on) override {
    if (block.tile > 0 && block.window == 0) start_reading(block.tile, hand_on);
    const Slots::Lease slot = slots_.take();
    Stopwatch watch;
    double calibrate_s = 0;
    const Range spectra{0, block.spectra.size()};
    for (Index first = 0; first < spectra.end; first += plan_.chunk) {
      const Range own = Range{first, first + plan_.chunk}.within(spectra);
      const auto chunk = std::make_shared<CleanChunk>(CleanChunk{store_.chunk(*slot, first / plan_.chunk)});
      Findings findings{.samples = {.all = plan_.beams * own.size() * plan_.header.channels}};
      cleaner_.clean(
          inputs_of(block, samples, own), *chunk, findings,
          [&](const AlarmedGroup& group) {
            assist(hand_on, [this, group] {
              remover_->collect(group);
              return Findings{};
            });
          },
          [this] { return is_ahead(); });
      if (own.end == spectra.end) samples.views.clear();
      assist(hand_on, [this, chunk, findings = std::move(findings), counts = reading_.last]() mutable {
        finish(*chunk, findings);
        return counts ? std::move(findings) : Findings{};
      });
      calibrate_s += watch.lap();
      const bool at_once = memory_.prompt && own.end == spectra.end;
      ++cleaned_;
      for (int searcher = 0; searcher < std::ssize(searchers_); ++searcher) {
        hand_on(searcher, [this, slot, chunk, at_once, cleaned = cleaned_](int queue) {
          finished_.await(cleaned, crew_);
          Findings found = searchers_[queue]->search(*chunk, at_once);
          ++searches_;
          return found;
        });
      }
      watch.lap();
    }
    return {.times = {.calibrate = calibrate_s}};
  }

  void drain(const HandOn& hand_on) override {
    for (int searcher = 0; searcher < std::ssize(searchers_); ++searcher)
      hand_on(searcher, [this](int queue) { return searchers_[queue]->drain(); });
  }

  std::vector<Candidate> sift(const Block& block) override {
    if (!GroupReading(plan_, memory_, block.tile).last) return {};
    sifted_ = block.spectra.end;
    const Index unsighted = plan_.field.measures && !memory_.prompt ? 1 : 0;
    return board_.take_candidates(ceil_div(sifted_, plan_.chunk) - unsighted);
  }
  std::vector<Candidate> sift_rest() override {
    // After a stop, the bursts that earlier groups found later on have not been measured in this group.
    const bool whole = reading_.last && (reading_.posts || sifted_ == plan_.header.spectra);
    return board_.take_candidates(whole ? kOpenEnded : ceil_div(sifted_, plan_.chunk));
  }
  void abort() override {
    cleaner_.abort();
    slots_.abort();
    finished_.abort();
    board_.abort();
  }

 private:
  // Without an assisting queue, the graph runs the work at once, on the calibrating one.
  void assist(const HandOn& hand_on, std::function<Findings()> work) const {
    hand_on(memory_.queues, [work = std::move(work)](int) { return work(); });
  }

  // Whether over a block of cleaned chunks awaits the searching threads. Cleaning can then wait for the times
  // when they leave the GPU idle. Until then it comes first, since the next upload waits for it.
  bool is_ahead() const { return (cleaned_ - store_.chunks) * memory_.queues > searches_; }

  std::vector<std::unique_ptr<PulseKernels>> seekers() const {
    std::vector<std::unique_ptr<PulseKernels>> all;
    for (const std::unique_ptr<DeviceQueue>& queue : queues_.side) all.push_back(kernels_.own(*queue));
    if (all.empty()) all.push_back(kernels_.own(queues_.calibrating));
    return all;
  }

  void start_assisting() {
    DeviceQueue& queue = memory_.assisted ? *queues_.searching.back() : queues_.calibrating;
    remover_.emplace(plan_, store_.cleaner, kernels_.own(queue), Crew::Member{crew_, memory_.queues});
    canceller_.emplace(plan_.field, store_.canceller, plan_.clip_sigmas, kernels_.beams(queue));
  }

  void finish(CleanChunk& chunk, Findings& findings) {
    const Stopwatch watch;
    remover_->remove(chunk, findings);
    if (plan_.field.cancels()) {
      canceller_->train(CleanChunk::shape(plan_, chunk.samples), findings.cancelling);
      canceller_->apply({0, plan_.beams}, findings.cancelling);
    }
    // Without an assisting queue, calibrate() counts this time.
    if (memory_.assisted) findings.times.calibrate = watch.seconds();
    finished_.step();
  }

  void start_searching(const GroupReading& reading, int queue) {
    DeviceQueue& own = *queues_.searching[queue];
    const Range beams = reading.beams_of(plan_, memory_, queue);
    std::byte* const arrivals = queue % memory_.workers > 0
                                    ? own.memory() + PulseWorkspace(plan_, beams.size(), nullptr).bytes
                                    : nullptr;
    searchers_[queue].emplace(plan_, reading, beams, kernels_.own(own), arrivals, board_,
                              Crew::Member{crew_, queue});
  }

  // Ends one group of beams, and starts the next in the same memory.
  void start_reading(Index tile, const HandOn& hand_on) {
    drain(hand_on);
    reading_ = GroupReading(plan_, memory_, tile);
    cleaner_.restart();
    assist(hand_on, [this] {
      start_assisting();
      return Findings{};
    });
    for (int searcher = 0; searcher < std::ssize(searchers_); ++searcher) {
      hand_on(searcher, [this, reading = reading_](int queue) {
        start_searching(reading, queue);
        return Findings{};
      });
    }
  }

  // Each beam's input for the `wanted` spectra, which count from the start of the block. A block is one
  // stripe.
  std::vector<ChunkInput> inputs_of(const Block& block, const BlockSamples& samples, Range wanted) const {
    std::vector<ChunkInput> inputs;
    for (Index beam = 0; beam < plan_.beams; ++beam) {
      inputs.push_back({beam, block.spectra.begin + wanted.begin, samples.runs[beam].front().part(wanted)});
      for (const auto& [spectra, channels] : block.missing[beam]) {
        if (spectra.overlaps(wanted))
          inputs.back().missing.push_back({spectra.within(wanted).shifted(-wanted.begin), channels});
      }
    }
    return inputs;
  }

  const PulsePlan& plan_;
  const MemoryPlan& memory_;
  Queues queues_;
  KernelMakers<PulseKernels> kernels_;
  GroupReading reading_{plan_, memory_, 0};  // the calibrating stage's
  Index sifted_ = 0;                         // the spectra of the last reading
  PulseStore store_;
  Crew crew_;  // the searching threads and the assisting one
  PulseCleaner cleaner_;
  std::optional<ImpulseRemover> remover_;  // these two are the assisting thread's
  std::optional<Canceller> canceller_;
  Slots slots_;
  Index cleaned_ = 0;  // both count chunks
  Progress finished_;
  std::atomic<Index> searches_ = 0;  // one for each chunk that each thread has searched
  BurstBoard board_;
  std::vector<std::optional<BeamSearcher>> searchers_;
};

}  // namespace

std::unique_ptr<Pass> start_pass(const PulsePlan& plan, const MemoryPlan& memory, Queues queues,
                                 KernelMakers<PulseKernels> kernels) {
  return std::make_unique<PulsePass>(plan, memory, queues, kernels);
}

}  // namespace beamsift
