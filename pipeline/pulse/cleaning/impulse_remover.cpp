#include "pipeline/pulse/cleaning/impulse_remover.hpp"

#include "pipeline/pulse/cleaning/impulses.hpp"

namespace beamsift {

ImpulseRemover::ImpulseRemover(const PulsePlan& plan, const PulseCleaner::Workspace& work,
                               std::unique_ptr<PulseKernels> kernels, Crew::Member member)
    : plan_(plan),
      kernels_(std::move(kernels)),
      boxes_(work.impulse_boxes),
      member_(member),
      recent_(plan.beams, Recurrence(plan)),
      suspects_(plan.beams) {}

void ImpulseRemover::collect(const AlarmedGroup& group) {
  const int count = group.queue.read(group.search.suspect_count, 1)[0];
  for (const ImpulseSuspect& suspect : group.queue.read(group.search.suspects, count))
    suspects_[group.first_beam + suspect.box.beam].push_back(suspect);
}

void ImpulseRemover::remove(CleanChunk& chunk, Findings& findings) {
  chunk.impulses.assign(plan_.field.searched(), {});
  if (std::ranges::all_of(suspects_, &std::vector<ImpulseSuspect>::empty)) return;
  const Index first = chunk.first;
  member_.for_each(plan_.beams, [&](Index beam) { mark_recurring(suspects_[beam], first, recent_[beam]); });
  mark_widespread(plan_.field, suspects_);

  std::size_t most = 0;
  for (const std::vector<ImpulseSuspect>& some : suspects_) most += some.size();
  std::vector<SampleBox> boxes;
  boxes.reserve(most);
  findings.removed.reserve(findings.removed.size() + most);
  for (Index beam = 0; beam < plan_.beams; ++beam) {
    Index samples = 0;
    chunk.impulses[beam].reserve(suspects_[beam].size());
    for (const ImpulseSuspect& suspect : suspects_[beam]) {
      if (!suspect.sure) continue;
      const Region region = suspect.region.region();
      boxes.push_back(SampleBox::of(static_cast<int>(beam), region));
      chunk.impulses[beam].push_back(blip_of(suspect, first));
      findings.removed.push_back(
          {beam, {region.spectra.shifted(first), region.channels}, Excision::Cause::impulse});
      samples += suspect.samples;
    }
    suspects_[beam].clear();
    findings.samples += {.valid = -samples,
                         .flagged = samples,
                         .zero_dm = chunk.subtracted[beam] == CommonMode::none ? 0 : -samples};
  }
  if (boxes.empty()) return;
  in_batches(queue_, boxes, boxes_, PulseCleaner::Workspace::kBoxBatch, [&](Index count) {
    kernels_->mask_impulses(chunk.of_beams(plan_, {0, plan_.beams}), boxes_, count);
  });
  // Other queues read the samples next, so this waits for the masks.
  queue_.wait();
}

}  // namespace beamsift
