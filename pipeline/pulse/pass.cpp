// One run of the pulse search. The calibrating stage cleans each block into a slot. Each searching thread
// then follows its own beams through the block's chunks, and the threads pool their pulses on the burst
// board.

#include <condition_variable>

#include <map>
#include <mutex>
#include <optional>

#include "pipeline/graph/slots.hpp"
#include "pipeline/pulse/kind.hpp"
#include "pipeline/pulse/memory.hpp"
#include "pipeline/pulse/readings.hpp"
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
  // `posts` is the number of searching threads, times the groups of beams.
  BurstBoard(const PulsePlan& plan, Index posts) : plan_(plan), posts_(posts), sifter_(plan) {}

  // Each thread must post every chunk once, in order. The pulses' beams are numbered across all threads.
  void post(Index chunk, const ChunkPulses& news) {
    const std::lock_guard lock(mutex_);
    Entry& entry = chunks_[chunk];
    std::ranges::copy(news.found, std::back_inserter(entry.news.found));
    std::ranges::copy(news.waiting, std::back_inserter(entry.news.waiting));
    if (++entry.posts < posts_) return;
    entry.bursts = sifter_.add(std::move(entry.news));
    posted_.notify_all();
  }

  // Waits until every thread has posted a chunk that the caller has posted. The bursts stay valid until
  // take_candidates() removes that chunk. Throws Aborted after abort().
  std::span<Burst> await(Index chunk) {
    std::unique_lock lock(mutex_);
    Entry& entry = chunks_.at(chunk);
    posted_.wait(lock, [&] { return aborted_ || entry.posts == posts_; });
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
  Index posts_;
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
  BeamSearcher(const PulsePlan& plan, const GroupReading& reading, Range beams,
               std::unique_ptr<PulseKernels> kernels, std::byte* arrivals, BurstBoard& board)
      : reading_(reading),
        beams_(beams),
        queue_(kernels->queue),
        arrivals_(reinterpret_cast<std::int16_t*>(arrivals)),
        engine_(plan, beams.size(), std::move(kernels)),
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

  // Finishes the search. A track that runs off the end of the data still has its highest channels in the
  // partial sums' rings.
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
    if (reading_.posts) {
      board_.post(posted_, news);
      findings.dropped += news.dropped;
    }
    ++posted_;
    findings.times.refine += watch.lap();
  }

  // Measures the bursts of the last posted chunk in this thread's beams, unless that has been done.
  void sight(Findings& findings) {
    if (sighted_ == posted_ || !reading_.sights) return;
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
        slots_(memory.slots),
        board_(plan, memory.queues * reading_.groups),
        searchers_(memory.queues) {
    start_cleaning();
    for (int queue = 0; queue < memory.queues; ++queue) start_searching(reading_, queue);
  }

  Findings calibrate(const Block& block, BlockSamples samples, const HandOn& hand_on) override {
    if (block.tile > 0 && block.window == 0) start_reading(block.tile, hand_on);
    const Slots::Lease slot = slots_.take();
    const Stopwatch watch;
    const Range spectra{0, block.spectra.size()};
    Findings findings{.samples = {.all = plan_.beams * spectra.size() * plan_.header.channels}};
    const auto chunks = std::make_shared<std::vector<CleanChunk>>();
    for (Index first = 0; first < spectra.end; first += plan_.chunk) {
      CleanChunk& chunk = chunks->emplace_back(CleanChunk{store_.chunk(*slot, first / plan_.chunk)});
      cleaner_->clean(inputs_of(block, samples, Range{first, first + plan_.chunk}.within(spectra)), chunk,
                      findings);
      if (!plan_.field.cancels()) continue;
      canceller_->train(CleanChunk::shape(plan_, chunk.samples), findings.cancelling);
      canceller_->apply(block.beams, findings.cancelling);
    }
    samples.views.clear();
    if (!reading_.last) findings = {};
    findings.times.calibrate = watch.seconds();
    for (int searcher = 0; searcher < std::ssize(searchers_); ++searcher)
      hand_on(searcher, [this, slot, chunks](int queue) { return searchers_[queue]->search(*chunks); });
    return findings;
  }

  void drain(const HandOn& hand_on) override {
    for (int searcher = 0; searcher < std::ssize(searchers_); ++searcher)
      hand_on(searcher, [this](int queue) { return searchers_[queue]->drain(); });
  }

  std::vector<Candidate> sift(const Block& block) override {
    if (!GroupReading(plan_, memory_, block.tile).last) return {};
    sifted_ = block.spectra.end;
    return board_.take_candidates(ceil_div(block.spectra.end, plan_.chunk));
  }
  std::vector<Candidate> sift_rest() override {
    // After a stop, the bursts that earlier groups found later on have not been measured in this group.
    const bool whole = reading_.last && (reading_.posts || sifted_ == plan_.header.spectra);
    return whole ? board_.take_candidates(kOpenEnded) : std::vector<Candidate>{};
  }
  void abort() override {
    slots_.abort();
    board_.abort();
  }

 private:
  void start_cleaning() {
    cleaner_.emplace(plan_, store_.cleaner, kernels_.own(queues_.calibrating), memory_.queues);
    canceller_.emplace(plan_.field, store_.canceller, plan_.clip_sigmas, kernels_.beams(queues_.calibrating));
  }

  void start_searching(const GroupReading& reading, int queue) {
    DeviceQueue& own = *queues_.searching[queue];
    const Range beams = reading.beams_of(plan_, memory_, queue);
    std::byte* const arrivals = queue % memory_.workers > 0
                                    ? own.memory() + PulseWorkspace(plan_, beams.size(), nullptr).bytes
                                    : nullptr;
    searchers_[queue].emplace(plan_, reading, beams, kernels_.own(own), arrivals, board_);
  }

  // Ends one group of beams, and starts the next in the same memory.
  void start_reading(Index tile, const HandOn& hand_on) {
    drain(hand_on);
    reading_ = GroupReading(plan_, memory_, tile);
    start_cleaning();
    for (int searcher = 0; searcher < std::ssize(searchers_); ++searcher) {
      hand_on(searcher, [this, reading = reading_](int queue) {
        start_searching(reading, queue);
        return Findings{};
      });
    }
  }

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
  const MemoryPlan& memory_;
  Queues queues_;
  KernelMakers<PulseKernels> kernels_;
  GroupReading reading_{plan_, memory_, 0};  // the calibrating stage's
  Index sifted_ = 0;                         // the spectra of the last reading
  PulseStore store_;
  std::optional<PulseCleaner> cleaner_;
  std::optional<Canceller> canceller_;
  Slots slots_;
  BurstBoard board_;
  std::vector<std::optional<BeamSearcher>> searchers_;
};

}  // namespace

std::unique_ptr<Pass> start_pass(const PulsePlan& plan, const MemoryPlan& memory, Queues queues,
                                 KernelMakers<PulseKernels> kernels) {
  return std::make_unique<PulsePass>(plan, memory, queues, kernels);
}

}  // namespace beamsift
