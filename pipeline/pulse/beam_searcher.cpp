#include "pipeline/pulse/beam_searcher.hpp"

#include "pipeline/pulse/memory.hpp"

namespace beamsift {

BeamSearcher::BeamSearcher(const PulsePlan& plan, const MemoryPlan& memory, const GroupReading& reading,
                           int queue, std::unique_ptr<PulseKernels> fitting,
                           std::unique_ptr<PulseKernels> searching, BurstBoard& board, Crew& crew)
    : plan_(plan),
      reading_(reading),
      beams_(reading.beams_of(plan, memory, queue)),
      lag_(sighting_lag(plan, memory)),
      queue_(searching->queue),
      engine_(plan, beams_.size(), leeway_of(plan, memory), std::move(fitting), std::move(searching),
              {crew, queue}),
      tracker_(engine_),
      board_(board),
      sighter_(engine_, beams_.begin, board) {
  if (queue % memory.workers > 0) arrivals_ = reinterpret_cast<std::int16_t*>(engine_.memory_after());
}

BeamSearcher::Searched BeamSearcher::search(std::shared_ptr<const CleanChunk> chunk, Findings& findings) {
  const Stopwatch watch;
  const bool last = !chunk && engine_.drained();
  if (chunk)
    arrivals_ == nullptr ? append(*chunk, beams_.begin, chunk->impulses)
                         : append(fetched(*chunk), 0, chunk->impulses);
  Searched searched{engine_.search(), std::move(chunk), last};
  searched.seeds = seeds_by_beam(plan_, searched.chunk.cells, searched.chunk.first, beams_.size());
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
    tracker_.remember(beam, beams_.begin + beam == plan_.field.mean()
                                ? *std::ranges::max_element(impulses, {}, &std::vector<Blip>::size)
                                : impulses[beams_.begin + beam]);
  }
}

void BeamSearcher::fit(const Searched& searched, Findings& findings) {
  Stopwatch watch;
  const auto catch_up = [&](Index left) {
    findings.times.refine += watch.lap();
    sighter_.catch_up(left, findings.times);
    watch.lap();
  };
  if (searched.cleaned) remember(searched.cleaned->impulses);
  if (plan_.history.compact_levels > 0) catch_up(0);
  engine_.reveal(searched.chunk);
  ChunkPulses news = tracker_.advance(searched.seeds, searched.last, [&](std::span<const Erasure> erasures) {
    // A chunk that is sighted before these erasures does not need them undone.
    catch_up(lag_);
    if (!engine_.can_erase(erasures)) catch_up(0);
  });
  for (Pulse& pulse : news.found) pulse.beam += beams_.begin;
  for (Pulse& pulse : news.waiting) pulse.beam += beams_.begin;
  if (reading_.posts) {
    board_.post(posted_++, news);
    findings.dropped += news.dropped;
  }
  if (reading_.sights) sighter_.add_chunk(searched.cleaned, tracker_);
  catch_up(searched.last ? 0 : lag_);
  engine_.wait();
}

}  // namespace beamsift
