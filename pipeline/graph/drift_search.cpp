#include "pipeline/drift/peel.hpp"
#include "pipeline/graph/search.hpp"
#include "pipeline/sift/sifter.hpp"

namespace beamsift {
namespace {

class DriftWorker final : public Worker {
 public:
  DriftWorker(const DriftPlan& plan, Index core_channels, Lane& lane)
      : core_channels_(core_channels), engine_(plan, core_channels, lane) {}

  Findings search(const Block& block, BlockSamples samples) override {
    const Tile tile(engine_.plan(), core_channels_, block.tile);
    Findings findings{.samples = {.all = tile.core.size() * block.spectra.size()}};
    const Stopwatch watch;
    const DriftEngine::Usable usable = engine_.calibrate(tile, samples.rows.front(), block.missing.front());
    findings.times.calibrate = watch.seconds();
    samples.views.clear();
    findings.samples.valid = usable.samples;
    for (const auto& [rows, channels] : usable.holes)
      findings.holes.push_back({block.beams.begin, {rows.shifted(block.spectra.begin), channels}});
    Peeled peeled = peel(engine_, tile, findings.times);
    findings.signals = std::move(peeled.hits);
    findings.dropped = peeled.dropped;
    return findings;
  }

 private:
  Index core_channels_;
  DriftEngine engine_;
};

class DriftCollector final : public Collector {
 public:
  DriftCollector(const DriftPlan& plan, Index tiles) : plan_(plan), tiles_(tiles), sifter_(plan) {}

  std::vector<Candidate> add(const Block& block, Findings findings) override {
    sifter_.add(block.window, block.spectra.begin, block.tile, block.beams.begin,
                std::get<std::vector<Hit>>(findings.signals));
    const bool complete = block.beams.end == plan_.beams && block.tile + 1 == tiles_;
    return complete ? sifter_.finish_before(block.window + 1) : std::vector<Candidate>{};
  }
  std::vector<Candidate> finish(std::vector<Findings> /*last*/) override {
    return sifter_.finish_before(kOpenEnded);
  }

 private:
  const DriftPlan& plan_;
  Index tiles_;
  Sifter sifter_;
};

class DriftSearch final : public Search {
 public:
  DriftSearch(const DriftPlan& plan, const MemoryPlan& memory) : plan_(plan), memory_(memory) {}

  const Header& header() const override { return plan_.header; }
  Index windows(Index spectra) const override { return plan_.windows(spectra); }
  Range window(Index index, Index spectra) const override { return plan_.window(index, spectra); }
  Range loaded(Index tile) const override { return Tile(plan_, memory_.core_channels, tile).loaded; }
  Range core(Index tile) const override { return Tile(plan_, memory_.core_channels, tile).core; }

  bool carries_state() const override { return false; }
  std::unique_ptr<Worker> make_worker(Lane& lane, Range /*beams*/) const override {
    return std::make_unique<DriftWorker>(plan_, memory_.core_channels, lane);
  }
  std::unique_ptr<Collector> make_collector() const override {
    return std::make_unique<DriftCollector>(plan_, memory_.tiles);
  }

 private:
  const DriftPlan& plan_;
  MemoryPlan memory_;
};

}  // namespace

std::unique_ptr<Search> make_search(const DriftPlan& plan, const MemoryPlan& memory) {
  return std::make_unique<DriftSearch>(plan, memory);
}

}  // namespace beamsift
