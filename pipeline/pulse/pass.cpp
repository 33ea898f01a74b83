// One run of the pulse search. The calibrating stage cleans each block into a slot. Each searching thread
// then follows its own beams through the block's chunks, and the threads pool their pulses on the burst
// board.

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>

#include "pipeline/graph/slots.hpp"
#include "pipeline/pulse/kind.hpp"
#include "pipeline/pulse/memory.hpp"
#include "pipeline/pulse/verdicts/sifter.hpp"

namespace beamsift {
namespace {

// The burst board is where the searching threads meet, so that each can measure in its own beams the bursts
// that the others found. Chunks count from 0, and each chunk goes through these steps:
//
//   1. Every searching thread calls post() with the pulses that it fitted. The last post sifts them into
//      bursts.
//   2. If beams are compared, every searching thread calls await(), and fills in its own beams' sightings.
//   3. The sifting stage calls take_candidates(), once every thread has finished with the chunk.
//
// Any thread may call any function. Step 2 writes without the lock, since no two threads share a beam.
class BurstBoard {
 public:
  BurstBoard(const PulsePlan& plan, int queues) : plan_(plan), queues_(queues), sifter_(plan) {}

  // Each thread must post every chunk once, in order. The pulses' beams are numbered across all threads.
  void post(Index chunk, const ChunkPulses& news) {
    const std::lock_guard lock(mutex_);
    Entry& entry = chunks_[chunk];
    std::ranges::copy(news.found, std::back_inserter(entry.news.found));
    std::ranges::copy(news.waiting, std::back_inserter(entry.news.waiting));
    if (++entry.posts < queues_) return;
    entry.bursts = sifter_.add(std::move(entry.news));
    posted_.notify_all();
  }

  // Waits until every thread has posted a chunk that the caller has posted. The bursts stay valid until
  // take_candidates() removes that chunk. Throws Aborted after abort().
  std::span<Burst> await(Index chunk) {
    std::unique_lock lock(mutex_);
    Entry& entry = chunks_.at(chunk);
    posted_.wait(lock, [&] { return aborted_ || entry.posts == queues_; });
    if (aborted_) throw Aborted();
    return entry.bursts;
  }

  // Removes the chunks before `end`, and returns the candidates of their bursts.
  std::vector<Candidate> take_candidates(Index end) {
    std::vector<Burst> bursts;
    for (const std::lock_guard lock(mutex_); !chunks_.empty() && chunks_.begin()->first < end;)
      std::ranges::move(chunks_.extract(chunks_.begin()).mapped().bursts, std::back_inserter(bursts));
    std::vector<Candidate> candidates;
    for (const Burst& burst : bursts) {
      if (auto candidate = burst_candidate(plan_, burst)) candidates.push_back(std::move(*candidate));
    }
    return candidates;
  }

  void abort() {
    const std::lock_guard lock(mutex_);
    aborted_ = true;
    posted_.notify_all();
  }

 private:
  struct Entry {
    int posts = 0;
    ChunkPulses news;
    std::vector<Burst> bursts;
  };

  const PulsePlan& plan_;
  int queues_;
  std::mutex mutex_;
  std::condition_variable posted_;
  PulseSifter sifter_;
  std::map<Index, Entry> chunks_;
  bool aborted_ = false;
};

// One searching thread's work: the first pass, the fits and the sightings, for a fixed range of beams. Each
// chunk is searched alone, so the size of a block cannot change the result.
class BeamSearcher {
 public:
  // `arrivals` is null if the device queue can read the slots. A queue on another GPU cannot, and `arrivals`
  // is then room in its own memory for one chunk of its beams.
  BeamSearcher(const PulsePlan& plan, Range beams, Rings rings, std::unique_ptr<PulseKernels> kernels,
               std::byte* arrivals, BurstBoard& board)
      : beams_(beams),
        queue_(kernels->queue),
        arrivals_(reinterpret_cast<std::int16_t*>(arrivals)),
        engine_(plan, beams.size(), rings, std::move(kernels)),
        tracker_(engine_),
        board_(board) {}

  Findings search(std::span<const CleanChunk> chunks) {
    Findings findings;
    for (const CleanChunk& chunk : chunks) {
      arrivals_ == nullptr ? append(chunk, beams_.begin, chunk.impulses)
                           : append(fetched(chunk), 0, chunk.impulses);
      advance(findings, false);
    }
    sight(findings);
    return findings;
  }

  // Finishes the search. A track that runs off the end of the data still has its highest channels among the
  // partial sums' carried samples.
  Findings drain() {
    Findings findings;
    while (!engine_.drained()) advance(findings, false);
    advance(findings, true);
    sight(findings);
    return findings;
  }

 private:
  // This thread's beams start at the chunk's `first_beam`. `impulses` has those of all threads' beams.
  void append(const CleanChunk& chunk, Index first_beam, std::span<const std::vector<Blip>> impulses) {
    const PulsePlan& plan = engine_.plan();
    for (Index beam = 0; beam < beams_.size(); ++beam) {
      if (beams_.begin + beam != plan.field.mean()) {
        tracker_.remember(beam, impulses[beams_.begin + beam]);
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

  // Searches and fits one chunk. The bursts of the chunk before are sighted between those two steps, because
  // by then the other threads have mostly posted it, and there is little to wait for.
  void advance(Findings& findings, bool last) {
    Stopwatch watch;
    const std::vector<Survivor> cells = engine_.search();
    findings.times.search += watch.lap();
    sight(findings);
    watch.lap();
    engine_.reveal();
    ChunkPulses news = tracker_.advance(cells, last);
    for (Pulse& pulse : news.found) pulse.beam += beams_.begin;
    for (Pulse& pulse : news.waiting) pulse.beam += beams_.begin;
    board_.post(posted_++, news);
    findings.dropped += news.dropped;
    findings.times.refine += watch.lap();
  }

  // Measures the bursts of the last posted chunk in this thread's beams, unless that has been done.
  void sight(Findings& findings) {
    if (sighted_ == posted_ || !engine_.plan().field.measures) return;
    const std::span<Burst> bursts = board_.await(sighted_++);
    const Stopwatch watch;
    sight_bursts(engine_, tracker_, beams_.begin, bursts);
    findings.times.sift += watch.seconds();
  }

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
        store_(plan, memory, queues.calibrating.memory()),
        cleaner_(plan, store_.cleaner, kernels.own(queues.calibrating), memory.queues),
        canceller_(plan.field, store_.canceller, plan.clip_sigmas, kernels.beams(queues.calibrating)),
        slots_(memory.slots),
        board_(plan, memory.queues) {
    const Index searched = plan.field.searched();
    for (int queue = 0; queue < memory.queues; ++queue) {
      DeviceQueue& own = *queues.searching[queue];
      searchers_.emplace_back(
          plan, Range{queue * searched / memory.queues, (queue + 1) * searched / memory.queues},
          rings_of(memory), kernels.own(own),
          queue % memory.workers > 0 ? own.memory() + memory.workspace_bytes : nullptr, board_);
    }
  }

  Findings calibrate(const Block& block, BlockSamples samples, const HandOn& hand_on) override {
    const Slots::Lease slot = slots_.take();
    const Stopwatch watch;
    const Range spectra{0, block.spectra.size()};
    Findings findings{.samples = {.all = plan_.beams * spectra.size() * plan_.header.channels}};
    const auto chunks = std::make_shared<std::vector<CleanChunk>>();
    for (Index first = 0; first < spectra.end; first += plan_.chunk) {
      CleanChunk& chunk = chunks->emplace_back(CleanChunk{store_.chunk(*slot, first / plan_.chunk)});
      cleaner_.clean(inputs_of(block, samples, Range{first, first + plan_.chunk}.within(spectra)), chunk,
                     findings);
      if (!plan_.field.cancels()) continue;
      canceller_.train(CleanChunk::shape(plan_, chunk.samples), findings.cancelling);
      canceller_.apply(block.beams, findings.cancelling);
    }
    samples.views.clear();
    findings.times.calibrate = watch.seconds();
    for (int searcher = 0; searcher < std::ssize(searchers_); ++searcher)
      hand_on(searcher, [this, slot, chunks](int queue) { return searchers_[queue].search(*chunks); });
    return findings;
  }

  void drain(const HandOn& hand_on) override {
    for (int searcher = 0; searcher < std::ssize(searchers_); ++searcher)
      hand_on(searcher, [this](int queue) { return searchers_[queue].drain(); });
  }

  std::vector<Candidate> sift(const Block& block) override {
    return board_.take_candidates(ceil_div(block.spectra.end, plan_.chunk));
  }
  std::vector<Candidate> sift_rest() override { return board_.take_candidates(kOpenEnded); }
  void abort() override {
    slots_.abort();
    board_.abort();
  }

 private:
  // Each beam's input for the `wanted` spectra, which count from the start of the block.
  std::vector<ChunkInput> inputs_of(const Block& block, const BlockSamples& samples, Range wanted) const {
    std::vector<ChunkInput> inputs;
    for (Index beam = 0; beam < plan_.beams; ++beam) {
      inputs.push_back({beam, block.spectra.begin + wanted.begin,
                        std::span(samples.rows[beam]).subspan(wanted.begin, wanted.size())});
      for (const auto& [spectra, channels] : block.missing[beam]) {
        if (spectra.overlaps(wanted))
          inputs.back().missing.push_back({spectra.within(wanted).shifted(-wanted.begin), channels});
      }
    }
    return inputs;
  }

  const PulsePlan& plan_;
  PulseStore store_;
  PulseCleaner cleaner_;
  Canceller canceller_;
  Slots slots_;
  BurstBoard board_;
  std::deque<BeamSearcher> searchers_;
};

}  // namespace

std::unique_ptr<Pass> start_pass(const PulsePlan& plan, const MemoryPlan& memory, Queues queues,
                                 KernelMakers<PulseKernels> kernels) {
  return std::make_unique<PulsePass>(plan, memory, queues, kernels);
}

}  // namespace beamsift
