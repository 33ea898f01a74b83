#include "pipeline/graph/search.hpp"
#include "pipeline/pulse/tracker.hpp"
#include "pipeline/sift/pulse_sifter.hpp"

namespace beamsift {
namespace {

using Spans = std::vector<SpanPulses>;

// A block is a whole number of spans, and each is searched alone, so the block's size cannot matter.
class PulseWorker final : public Worker {
 public:
  PulseWorker(const PulsePlan& plan, Range beams, Lane& lane)
      : first_beam_(beams.begin), engine_(plan, beams.size(), lane), tracker_(engine_) {}

  Findings search(const Block& block, BlockSamples samples) override {
    const Index span = engine_.plan().span;
    const Range rows{0, block.spectra.size()};
    Findings findings{.signals = Spans{},
                      .samples = {.all = block.beams.size() * rows.size() * engine_.plan().header.channels}};
    for (Index first = 0; first < rows.end; first += span) {
      const Range part = Range{first, first + span}.within(rows);
      std::vector<SpanInput> inputs;
      for (std::size_t beam = 0; beam < samples.rows.size(); ++beam) {
        SpanInput& input = inputs.emplace_back();
        input.spectra = std::span(samples.rows[beam]).subspan(first, part.size());
        for (const auto& [spectra, channels] : block.missing[beam]) {
          if (spectra.overlaps(part))
            input.missing.push_back({spectra.within(part).shifted(-first), channels});
        }
      }
      clean(inputs, findings);
      advance(findings, false);
    }
    return findings;
  }

  // Sweeps that run off the end still have their first channels in the rings.
  Findings finish() override {
    Findings findings{.signals = Spans{}};
    while (!engine_.drained()) advance(findings, false);
    advance(findings, true);
    return findings;
  }

 private:
  void clean(const std::vector<SpanInput>& inputs, Findings& findings) {
    const Stopwatch watch;
    const Index first = engine_.stored();
    Index beam = first_beam_;
    for (const SpanUse& use : engine_.clean(inputs)) {
      findings.samples.valid += use.valid;
      findings.samples.flagged += use.flagged;
      findings.samples.zero_dm += use.zero_dm;
      for (const auto& [spectra, channels] : use.holes)
        findings.holes.push_back({beam, {spectra.shifted(first), channels}});
      ++beam;
    }
    findings.times.calibrate += watch.seconds();
  }

  void advance(Findings& findings, bool last) {
    Stopwatch watch;
    const std::vector<Survivor> cells = engine_.search();
    findings.times.search += watch.lap();
    tracker_.admit(cells);
    SpanPulses news = tracker_.advance(last);
    for (std::vector<Pulse>* pulses : {&news.found, &news.waiting}) {
      for (Pulse& pulse : *pulses) pulse.beam += first_beam_;
    }
    std::get<Spans>(findings.signals).push_back(std::move(news));
    findings.dropped += tracker_.take_dropped();
    findings.times.refine += watch.lap();
  }

  Index first_beam_;
  PulseEngine engine_;
  PulseTracker tracker_;
};

class PulseCollector final : public Collector {
 public:
  explicit PulseCollector(const PulsePlan& plan) : beams_(plan.beams), sifter_(plan) {}

  std::vector<Candidate> add(const Block& block, Findings findings) override {
    gather(findings);
    return block.beams.end == beams_ ? sift() : std::vector<Candidate>{};
  }
  std::vector<Candidate> finish(std::vector<Findings> last) override {
    for (const Findings& findings : last) gather(findings);
    return sift();
  }

 private:
  void gather(const Findings& findings) {
    const auto& spans = std::get<Spans>(findings.signals);
    spans_.resize(spans.size());
    for (std::size_t i = 0; i < spans.size(); ++i) {
      std::ranges::copy(spans[i].found, std::back_inserter(spans_[i].found));
      std::ranges::copy(spans[i].waiting, std::back_inserter(spans_[i].waiting));
    }
  }

  std::vector<Candidate> sift() {
    std::vector<Candidate> lines;
    for (SpanPulses& news : std::exchange(spans_, {}))
      std::ranges::move(sifter_.add(std::move(news)), std::back_inserter(lines));
    return lines;
  }

  Index beams_;
  PulseSifter sifter_;
  Spans spans_;
};

class PulseSearch final : public Search {
 public:
  PulseSearch(const PulsePlan& plan, const MemoryPlan& memory)
      : plan_(plan), block_spectra_(memory.buffer.stripe_spectra) {}

  const Header& header() const override { return plan_.header; }
  Index windows(Index spectra) const override { return ceil_div(spectra, block_spectra_); }
  Range window(Index index, Index spectra) const override {
    return Range{index, index + 1}.scaled(block_spectra_).within({0, spectra});
  }
  Range loaded(Index /*tile*/) const override { return plan_.band(); }
  Range core(Index /*tile*/) const override { return plan_.band(); }

  bool carries_state() const override { return true; }
  std::unique_ptr<Worker> make_worker(Lane& lane, Range beams) const override {
    return std::make_unique<PulseWorker>(plan_, beams, lane);
  }
  std::unique_ptr<Collector> make_collector() const override {
    return std::make_unique<PulseCollector>(plan_);
  }

 private:
  const PulsePlan& plan_;
  Index block_spectra_;
};

}  // namespace

std::unique_ptr<Search> make_search(const PulsePlan& plan, const MemoryPlan& memory) {
  return std::make_unique<PulseSearch>(plan, memory);
}

}  // namespace beamsift
