#include "pipeline/pulse/sighter.hpp"

#include "pipeline/core/stopwatch.hpp"

namespace beamsift {

void Sighter::add_chunk(std::shared_ptr<const CleanChunk> cleaned, const PulseTracker& tracker) {
  engine_.mark();
  Added& chunk = waiting_.emplace_back(Added{std::move(cleaned)});
  for (Index beam = 0; beam < engine_.beams(); ++beam) chunk.erased.push_back(tracker.erased(beam));
}

void Sighter::catch_up(Index left, StageTimes& times) {
  while (std::ssize(waiting_) > left || (!waiting_.empty() && board_.has(sighted_))) {
    const std::span<Burst> bursts = board_.await(sighted_);
    const Stopwatch watch;
    sight(bursts, std::move(waiting_.front()));
    waiting_.pop_front();
    ++sighted_;
    times.sift += watch.seconds();
  }
}

void Sighter::sight(std::span<Burst> bursts, Added chunk) {
  const PulsePlan& plan = engine_.plan();
  for (Index beam = 0; beam < engine_.beams(); ++beam) {
    taken_[beam].erased = std::move(chunk.erased[beam]);
    if (chunk.cleaned)
      taken_[beam].note_removed(plan, chunk.cleaned->impulses[first_beam_ + beam],
                                static_cast<double>(sighted_ * plan.chunk));
  }
  if (!bursts.empty()) engine_.look_back([&] { sight_bursts(engine_, taken_, first_beam_, bursts); });
  engine_.drop_mark();
}

}  // namespace beamsift
