// One run of the pulse search. The calibrating stage cleans each chunk into a slot, and an assisting thread
// removes its impulses and runs the canceller. Each searching thread then follows its own beams through the
// block's chunks, and the threads pool their pulses on the burst board. If there is a lead, each has a second
// thread that runs its first pass.

#include <deque>
#include <optional>

#include "pipeline/graph/progress.hpp"
#include "pipeline/pulse/beam_searcher.hpp"
#include "pipeline/pulse/cleaning/impulse_remover.hpp"
#include "pipeline/pulse/kind.hpp"
#include "pipeline/pulse/memory.hpp"

namespace beamsift {
namespace {

// Passes chunks from the thread that searches them to the one that fits them, in order. The first must be at
// most `lead` chunks ahead of the one that the second has.
class Handover {
 public:
  explicit Handover(Index lead) : chunks_(lead + 1) {}

  // These two are for the first thread, before and after it searches a chunk.
  void await_room(Crew& crew) { fitted_.await(given_ + 1 - std::ssize(chunks_), crew); }
  void give(BeamSearcher::Searched chunk) {
    chunks_[given_++ % std::ssize(chunks_)] = std::move(chunk);
    searched_.step();
  }

  // These two are for the second, before and after it fits one.
  BeamSearcher::Searched take(Crew& crew) {
    searched_.await(taken_ + 1, crew);
    return std::move(chunks_[taken_++ % std::ssize(chunks_)]);
  }
  void finish() { fitted_.step(); }

  void abort() {
    searched_.abort();
    fitted_.abort();
  }

 private:
  std::vector<BeamSearcher::Searched> chunks_;
  Index given_ = 0;
  Index taken_ = 0;
  Progress searched_;
  Progress fitted_;
};

// Pass states the contract of each function. A block has all the beams and a whole number of chunks, and
// gives each searching thread a task for each chunk. The tasks that read the cleaned samples hold the chunk's
// slot until the last of them ends.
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
        slots_(store_.slots),
        board_(plan, memory.queues * reading_.groups, crew_),
        searchers_(memory.queues) {
    start_assisting();
    while (memory.lead > 0 && std::ssize(handovers_) < memory.queues) handovers_.emplace_back(memory.lead);
  }

  Findings calibrate(const Block& block, BlockSamples samples, const HandOn& hand_on) override {
    if (block.window == 0) start_reading(block.tile, hand_on);
    double calibrate_s = 0;
    const Range spectra{0, block.spectra.size()};
    for (Index first = 0; first < spectra.end; first += plan_.chunk) {
      const Slots::Lease slot = slots_.take();
      const Stopwatch watch;
      const Range own = Range{first, first + plan_.chunk}.within(spectra);
      const auto chunk = std::make_shared<CleanChunk>(CleanChunk{store_.chunk(*slot)});
      Findings findings{.samples = {.all = plan_.beams * own.size() * plan_.header.channels}};
      cleaner_.clean(inputs_of(block, samples, own), *chunk, findings, [&](const AlarmedGroup& group) {
        assist(hand_on, [this, group] {
          remover_->collect(group);
          return Findings{};
        });
      });
      if (own.end == spectra.end) samples.views.clear();
      assist(hand_on, [this, chunk, findings = std::move(findings), counts = reading_.last]() mutable {
        finish(*chunk, findings);
        return counts ? std::move(findings) : Findings{};
      });
      calibrate_s += watch.seconds();
      ++cleaned_;
      hand_on_chunk(hand_on, slot, chunk);
    }
    return {.times = {.calibrate = calibrate_s}};
  }

  void drain(const HandOn& hand_on) override {
    if (cleaned_ > 0) hand_on_chunk(hand_on, {}, nullptr);
  }

  std::vector<Candidate> sift(const Block& block) override {
    if (!GroupReading(plan_, memory_, block.tile).last) return {};
    sifted_ = block.spectra.end;
    return board_.take_candidates(ceil_div(sifted_, plan_.chunk) - sighting_lag(plan_, memory_));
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
    for (Handover& handover : handovers_) handover.abort();
  }

 private:
  // Without an assisting queue, the graph runs the work at once, on the calibrating one.
  void assist(const HandOn& hand_on, std::function<Findings()> work) const {
    hand_on(memory_.queues, [work = std::move(work)](int) { return work(); });
  }

  // Hands on the search and the fits of the chunk that was last cleaned. With no `chunk`, those go on past
  // the end of the data, to their last step.
  void hand_on_chunk(const HandOn& hand_on, const Slots::Lease& slot,
                     const std::shared_ptr<const CleanChunk>& chunk) {
    // Makes a task of step(findings), which returns whether it was the last.
    const auto task = [once = chunk != nullptr](Slots::Lease lease, auto step) {
      return [once, lease = std::move(lease), step](int) {
        Findings findings;
        while (!step(findings) && !once) {
        }
        return findings;
      };
    };
    for (int queue = 0; queue < memory_.queues; ++queue) {
      if (memory_.lead == 0) {
        hand_on(queue, task(slot, [this, queue, chunk, cleaned = cleaned_](Findings& findings) {
                  finished_.await(cleaned, crew_);
                  const BeamSearcher::Searched searched = searchers_[queue]->search(chunk, findings);
                  searchers_[queue]->fit(searched, findings);
                  return searched.last;
                }));
        continue;
      }
      hand_on(memory_.pair_of(queue),
              task(slot, [this, queue, chunk, cleaned = cleaned_](Findings& findings) {
                finished_.await(cleaned);
                handovers_[queue].await_room(crew_);
                BeamSearcher::Searched searched = searchers_[queue]->search(chunk, findings);
                const bool last = searched.last;
                handovers_[queue].give(std::move(searched));
                return last;
              }));
      hand_on(queue, task(Slots::Lease{}, [this, queue](Findings& findings) {
                const BeamSearcher::Searched searched = handovers_[queue].take(crew_);
                searchers_[queue]->fit(searched, findings);
                handovers_[queue].finish();
                return searched.last;
              }));
    }
  }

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

  // Starts a group of beams, in the memory of the one before. The searchers are made on their own threads,
  // while the first chunk is cleaned. A search in groups has no lead.
  void start_reading(Index tile, const HandOn& hand_on) {
    if (tile > 0) {
      drain(hand_on);
      reading_ = GroupReading(plan_, memory_, tile);
      cleaner_.restart();
      assist(hand_on, [this] {
        start_assisting();
        return Findings{};
      });
    }
    for (int queue = 0; queue < memory_.queues; ++queue) {
      hand_on(memory_.lead > 0 ? memory_.pair_of(queue) : queue, [this, queue, reading = reading_](int) {
        DeviceQueue& own = *queues_.searching[queue];
        searchers_[queue].emplace(plan_, memory_, reading, queue, kernels_.own(own),
                                  kernels_.own(memory_.lead > 0 ? *queues_.paired[queue] : own), board_,
                                  crew_);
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
  BurstBoard board_;
  std::vector<std::optional<BeamSearcher>> searchers_;
  std::deque<Handover> handovers_;  // [queue], if there is a lead
};

}  // namespace

std::unique_ptr<Pass> start_pass(const PulsePlan& plan, const MemoryPlan& memory, Queues queues,
                                 KernelMakers<PulseKernels> kernels) {
  return std::make_unique<PulsePass>(plan, memory, queues, kernels);
}

}  // namespace beamsift
