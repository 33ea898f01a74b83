#include "pipeline/pulse/beam_searcher.hpp"

#include "pipeline/pulse/memory.hpp"

namespace beamsift {

BeamSearcher::BeamSearcher(const PulsePlan& plan, const MemoryPlan& memory, const GroupReading& reading,
                           int queue, std::unique_ptr<PulseKernels> fitting,
                           std::unique_ptr<PulseKernels> searching, BurstBoard& board, Crew& crew)
    : plan_(plan),
      reading_(reading),
      beams_(reading.beams_of(plan, memory, queue)),
      prompt_(memory.prompt),
      queue_(searching->queue),
      engine_(plan, beams_.size(), spare_chunks(plan, memory), std::move(fitting), std::move(searching),
              {crew, queue}),
      tracker_(engine_),
      board_(board) {
  if (queue % memory.workers > 0) arrivals_ = reinterpret_cast<std::int16_t*>(engine_.memory_after());
}

BeamSearcher::Searched BeamSearcher::search(std::shared_ptr<const CleanChunk> chunk, Findings& findings) {
  const Stopwatch watch;
  const bool last = !chunk && engine_.drained();
  if (chunk)
    arrivals_ == nullptr ? append(*chunk, beams_.begin, chunk->impulses)
                         : append(fetched(*chunk), 0, chunk->impulses);
  Searched searched{engine_.search(), std::move(chunk), last};
  findings.times.search += watch.seconds();
  return searched;
}

void BeamSearcher::append(const CleanChunk& chunk, Index first_beam,
                          std::span<const std::vector<Blip>> impulses) {
  // An impulse that cleaning removed from some beams is still in those where it was too weak to notice, and
  // so is bright in their mean.
  const Index mean = plan_.field.mean();
  if (beams_.contains(mean)) engine_.mask(chunk, first_beam + mean - beams_.begin, impulses);
  engine_.append(chunk, first_beam);
}

CleanChunk BeamSearcher::fetched(const CleanChunk& chunk) {
  queue_.fetch(arrivals_, chunk.of_beams(plan_, beams_).samples,
               CleanChunk::shape(plan_).bytes(beams_.size()));
  return {arrivals_,
          chunk.spectra,
          {chunk.live.begin() + beams_.begin * kEighths, chunk.live.begin() + beams_.end * kEighths}};
}

void BeamSearcher::remember(std::span<const std::vector<Blip>> impulses) {
  for (Index beam = 0; beam < beams_.size(); ++beam) {
    if (beams_.begin + beam == plan_.field.mean()) {
      tracker_.remember(beam, *std::ranges::max_element(impulses, {}, &std::vector<Blip>::size));
      continue;
    }
    tracker_.remember(beam, impulses[beams_.begin + beam]);
    if (plan_.field.measures) tracker_.note_removed(beam, impulses[beams_.begin + beam]);
  }
}

// The bursts of the chunk before are sighted on the history as that chunk left it, but as late as can be. By
// then the other threads have mostly posted it, and there is little to wait for.
void BeamSearcher::fit(const Searched& searched, Findings& findings) {
  Stopwatch watch;
  if (searched.cleaned) remember(searched.cleaned->impulses);
  const auto sight_earlier = [&, earlier = posted_] {
    findings.times.refine += watch.lap();
    sight(findings, earlier);
    watch.lap();
  };
  const auto look_back = [&] { engine_.look_back(sight_earlier); };
  if (!engine_.can_look_back()) sight_earlier();
  engine_.reveal(searched.chunk);
  ChunkPulses news = tracker_.advance(searched.chunk.cells, searched.last, look_back);
  for (Pulse& pulse : news.found) pulse.beam += beams_.begin;
  for (Pulse& pulse : news.waiting) pulse.beam += beams_.begin;
  if (reading_.posts) {
    board_.post(posted_, news);
    findings.dropped += news.dropped;
  }
  ++posted_;
  look_back();
  if (!searched.last) tracker_.forget_erased();
  if (prompt_ || searched.last) sight(findings, posted_);
  engine_.wait();
}

void BeamSearcher::sight(Findings& findings, Index end) {
  if (sighted_ >= end || !reading_.sights) return;
  const std::span<Burst> bursts = board_.await(sighted_++);
  const Stopwatch watch;
  sight_bursts(engine_, tracker_, beams_.begin, bursts);
  findings.times.sift += watch.seconds();
}

}  // namespace beamsift
