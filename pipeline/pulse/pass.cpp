#include <deque>

#include "pipeline/graph/slots.hpp"
#include "pipeline/pulse/kind.hpp"
#include "pipeline/pulse/memory.hpp"
#include "pipeline/pulse/verdicts/burst_board.hpp"

namespace beamsift {
namespace {

// Follows one queue's beams. Each span is searched alone, so the size of a block cannot matter.
class PulseWorker {
 public:
  // A queue on another worker than the spans has room for its part of one in `arrivals`.
  PulseWorker(const PulsePlan& plan, Range beams, std::unique_ptr<PulseKernels> kernels, std::byte* arrivals,
              BurstBoard& board)
      : beams_(beams),
        queue_(kernels->queue),
        arrivals_(reinterpret_cast<std::int16_t*>(arrivals)),
        engine_(plan, beams.size(), std::move(kernels)),
        tracker_(engine_),
        board_(board) {}

  Findings search(std::span<const CleanSpan> spans) {
    Findings findings;
    for (const CleanSpan& span : spans) {
      arrivals_ == nullptr ? engine_.append(span, beams_.begin) : engine_.append(fetched(span), 0);
      advance(findings, false);
    }
    sight(findings);
    return findings;
  }

  // Sweeps that run off the end still have their first channels in the rows' tails.
  Findings drain() {
    Findings findings;
    while (!engine_.drained()) advance(findings, false);
    advance(findings, true);
    sight(findings);
    return findings;
  }

 private:
  CleanSpan fetched(const CleanSpan& span) {
    const PulsePlan& plan = engine_.plan();
    queue_.fetch(arrivals_, span.part(plan, beams_).samples, CleanSpan::shape(plan).bytes(beams_.size()));
    return {arrivals_,
            span.spectra,
            {span.live.begin() + beams_.begin * kParts, span.live.begin() + beams_.end * kParts}};
  }

  // The span before is sighted after this one's first pass, by when the other queues have mostly posted it.
  void advance(Findings& findings, bool last) {
    Stopwatch watch;
    const std::vector<Survivor> cells = engine_.search();
    findings.times.search += watch.lap();
    sight(findings);
    watch.lap();
    engine_.reveal();
    tracker_.admit(cells);
    SpanPulses news = tracker_.advance(last);
    for (std::vector<Pulse>* pulses : {&news.found, &news.waiting}) {
      for (Pulse& pulse : *pulses) pulse.beam += beams_.begin;
    }
    board_.post(posted_++, news);
    findings.dropped += tracker_.take_dropped();
    findings.times.refine += watch.lap();
  }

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
  Index posted_ = 0;
  Index sighted_ = 0;
};

// A block has all the beams and a whole number of spans, and is a task for each queue.
class PulsePass final : public Pass {
 public:
  PulsePass(const PulsePlan& plan, const MemoryPlan& memory, Queues queues,
            KernelMakers<PulseKernels> kernels)
      : plan_(plan),
        store_(plan, memory, queues.calibrating.memory()),
        cleaner_(plan, store_.cleaner, kernels.own(queues.calibrating)),
        canceller_(plan.field, store_.canceller, plan.clip_sigmas, kernels.beams(queues.calibrating)),
        slots_(memory.slots),
        board_(plan, memory.queues) {
    const Index searched = plan.field.searched();
    for (int queue = 0; queue < memory.queues; ++queue) {
      DeviceQueue& own = *queues.searching[queue];
      workers_.emplace_back(
          plan, Range{queue * searched / memory.queues, (queue + 1) * searched / memory.queues},
          kernels.own(own), queue % memory.workers > 0 ? own.memory() + memory.workspace_bytes : nullptr,
          board_);
    }
  }

  Findings calibrate(const Block& block, BlockSamples samples, const HandOn& hand_on) override {
    const Slots::Lease slot = slots_.take();
    const Stopwatch watch;
    const Range rows{0, block.spectra.size()};
    Findings findings{.samples = {.all = plan_.beams * rows.size() * plan_.header.channels}};
    const auto spans = std::make_shared<std::vector<CleanSpan>>();
    for (Index first = 0; first < rows.end; first += plan_.span) {
      CleanSpan& span = spans->emplace_back(CleanSpan{store_.span(*slot, first / plan_.span)});
      clean(block, samples, Range{first, first + plan_.span}.within(rows), span, findings);
      if (!plan_.field.cancels()) continue;
      canceller_.train(CleanSpan::shape(plan_, span.samples), findings.cancelling);
      canceller_.apply(block.beams, findings.cancelling);
    }
    samples.views.clear();
    findings.times.calibrate = watch.seconds();
    for (int share = 0; share < std::ssize(workers_); ++share)
      hand_on(share, [this, slot, spans](int queue) { return workers_[queue].search(*spans); });
    return findings;
  }

  void drain(const HandOn& hand_on) override {
    for (int share = 0; share < std::ssize(workers_); ++share)
      hand_on(share, [this](int queue) { return workers_[queue].drain(); });
  }

  std::vector<Candidate> sift(const Block& block) override {
    return board_.take_lines(ceil_div(block.spectra.end, plan_.span));
  }
  std::vector<Candidate> sift_rest() override { return board_.take_lines(kOpenEnded); }
  void abort() override {
    slots_.abort();
    board_.abort();
  }

 private:
  void clean(const Block& block, const BlockSamples& samples, Range part, CleanSpan& span,
             Findings& findings) {
    std::vector<SpanInput> inputs;
    for (Index beam = 0; beam < plan_.beams; ++beam) {
      SpanInput& input = inputs.emplace_back();
      input.spectra = std::span(samples.rows[beam]).subspan(part.begin, part.size());
      for (const auto& [spectra, channels] : block.missing[beam]) {
        if (spectra.overlaps(part))
          input.missing.push_back({spectra.within(part).shifted(-part.begin), channels});
      }
    }
    for (Index beam = 0; const SpanUse& use : cleaner_.clean(inputs, span)) {
      findings.samples.valid += use.valid;
      findings.samples.flagged += use.flagged;
      findings.samples.zero_dm += use.zero_dm;
      for (const auto& [spectra, channels] : use.holes)
        findings.holes.push_back({beam, {spectra.shifted(block.spectra.begin + part.begin), channels}});
      ++beam;
    }
  }

  const PulsePlan& plan_;
  PulseStore store_;
  PulseCleaner cleaner_;
  Canceller canceller_;
  Slots slots_;
  BurstBoard board_;
  std::deque<PulseWorker> workers_;
};

}  // namespace

std::unique_ptr<Pass> start_pass(const PulsePlan& plan, const MemoryPlan& memory, Queues queues,
                                 KernelMakers<PulseKernels> kernels) {
  return std::make_unique<PulsePass>(plan, memory, queues, kernels);
}

}  // namespace beamsift
