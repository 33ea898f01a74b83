// One run of the drift search: what each stage of the graph does with a block.

#include <atomic>
#include <deque>

#include "pipeline/drift/fit/fit.hpp"
#include "pipeline/drift/kind.hpp"
#include "pipeline/drift/memory.hpp"
#include "pipeline/drift/verdicts/sifter.hpp"
#include "pipeline/graph/slots.hpp"

namespace beamsift {
namespace {

// The calibrating stage gets the beams of a tile and window one by one, and calibrates and cancels them into
// a slot. Each beam then becomes a task for any searching queue. The queue that finishes the last beam
// compares all the beams, and gives the result to the sifter. The slot is free once all its tasks are gone.
class DriftPass final : public Pass {
 public:
  DriftPass(const DriftPlan& plan, const MemoryPlan& memory, const Search& search, Queues queues,
            KernelMakers<DriftKernels> kernels)
      : plan_(plan),
        memory_(memory),
        search_(search),
        store_(plan, memory, queues.calibrating.memory()),
        calibrator_(plan, store_.calibrator, kernels.own(queues.calibrating)),
        canceller_(plan.field, store_.canceller, plan.clipping.sigmas, kernels.beams(queues.calibrating)),
        slots_(memory.slots),
        sifter_(plan),
        pool_(plan.field.measures && memory.overlaps() ? memory.queues : 1) {
    for (const std::unique_ptr<DeviceQueue>& queue : queues.searching)
      engines_.emplace_back(plan, memory.core_channels, kernels.own(*queue));
  }

  Findings calibrate(const Block& block, BlockSamples samples, const HandOn& hand_on) override {
    const BeamField& field = plan_.field;
    const Index place = block.beams.begin;
    const Index beam = search_.beam_read(place);
    if (place == 0) work_ = std::make_shared<TileWork>(*this, block);
    const Tile& tile = work_->tile;

    const Stopwatch watch;
    Findings findings{.samples = {.all = tile.core.size() * block.spectra.size()}};
    const DriftCalibrator::Usable usable = calibrator_.calibrate(
        tile, addresses_of(samples.runs.front()), block.missing.front(), work_->beams.floats(beam));
    samples.views.clear();
    findings.samples.valid = usable.samples;
    for (const auto& [rows, channels] : usable.holes) {
      if (channels.overlaps(plan_.own))
        findings.holes.push_back({beam, {rows.shifted(block.spectra.begin), channels.within(plan_.own)}});
    }

    // The canceller's references are read first. None can be searched until the last has come and the
    // canceller is trained. The mean of the beams is then searched as one more beam.
    const Index references = std::ssize(field.references);
    std::vector<Index> ready;
    if (place >= references) ready = {beam};
    if (place + 1 == references) {
      canceller_.train(work_->beams, findings.cancelling);
      ready = field.references;
    }
    for (const Index other : field.cancels() ? ready : std::vector<Index>{})
      canceller_.apply({other, other + 1}, findings.cancelling);
    if (place + 1 == references) ready.push_back(field.mean());
    findings.times.calibrate = watch.seconds();

    for (const Index other : ready)
      hand_on(0, [this, work = work_, other](int queue) { return search(*work, other, queue); });
    if (block.beams.end == plan_.beams) work_.reset();
    return findings;
  }

  // A window's candidates are complete after the last beam of its last tile.
  std::vector<Candidate> sift(const Block& block) override {
    if (block.beams.end < plan_.beams || block.tile + 1 < memory_.tiles) return {};
    return sifter_.finish_before(block.window + 1);
  }
  std::vector<Candidate> sift_rest() override { return sifter_.finish_before(kOpenEnded); }
  void abort() override { slots_.abort(); }

 private:
  // What the tasks of one tile and window share. Each task writes only its own beam's plane and removals.
  struct TileWork {
    TileWork(DriftPass& pass, Block first)
        : slot(pass.slots_.take()),
          block(std::move(first)),
          tile(pass.plan_, pass.memory_.core_channels, block.tile),
          beams(pass.store_.stack(*slot, tile)),
          removed(pass.plan_.field.searched()),
          unsearched(pass.plan_.field.searched()) {}

    Slots::Lease slot;
    Block block;
    Tile tile;
    Stack beams;
    std::vector<std::vector<Removal>> removed;  // [beam]
    std::atomic<Index> unsearched;              // beams that are still to be searched
  };

  // The task for one beam, on the thread of searching queue `queue`.
  Findings search(TileWork& work, Index beam, int queue) {
    DriftEngine& engine = engines_[queue];
    Findings findings;
    engine.attach(work.tile, work.beams.floats(beam));
    work.removed[beam] = peel(engine, work.tile, findings);
    if (--work.unsearched > 0) return findings;

    const Stopwatch watch;
    sifter_.add(work.block.window, work.block.spectra.begin, work.tile,
                find_events(engine, work.tile, work.beams, work.removed, pool_), pool_);
    findings.times.sift = watch.seconds();
    return findings;
  }

  const DriftPlan& plan_;
  const MemoryPlan& memory_;
  const Search& search_;
  DriftStore store_;
  DriftCalibrator calibrator_;
  Canceller canceller_;
  std::deque<DriftEngine> engines_;
  Slots slots_;
  std::shared_ptr<TileWork> work_;  // the tile and window that is being calibrated
  DriftSifter sifter_;
  ThreadPool pool_;  // a GPU may have nothing to do until the beams have been compared
};

}  // namespace

std::unique_ptr<Pass> start_pass(const DriftPlan& plan, const MemoryPlan& memory, const Search& search,
                                 Queues queues, KernelMakers<DriftKernels> kernels) {
  return std::make_unique<DriftPass>(plan, memory, search, queues, kernels);
}

}  // namespace beamsift
