#include "pipeline/beams/canceller.hpp"

namespace beamsift {

Canceller::Workspace::Workspace(const BeamField& field, const Stack& widest, Arena& arena) {
  constexpr Index kUsualSystems = 8192;
  constexpr Index kMatrix = Index{kReferences} * kReferences;
  if (!field.cancels()) return;
  const Index patches = widest.patches();
  system_capacity = std::clamp(kUsualSystems, patches, patches * field.count);
  kept = arena.take<std::byte>(widest.bytes(std::ssize(field.references)));
  summaries = arena.take<PatchSummary>(patches);
  covariances = arena.take<float>(patches * kMatrix);
  predictors = arena.take<unsigned>(field.count);
  active = arena.take<int>(patches);
  matrices = arena.take<double>(system_capacity * kMatrix);
  weights = arena.take<double>(system_capacity * kReferences);
  singular = arena.take<int>(system_capacity);
  predictions = arena.take<Prediction>(system_capacity);
}

Canceller::Canceller(const BeamField& field, const Workspace& work, float clip,
                     std::unique_ptr<BeamKernels> kernels)
    : field_(field),
      work_(work),
      kernels_(std::move(kernels)),
      cancelling_{.reference_count = static_cast<int>(field.references.size()),
                  .mean = static_cast<int>(field.mean()),
                  .clip = clip,
                  .summaries = work.summaries,
                  .covariances = work.covariances,
                  .predictors = work.predictors,
                  .active = work.active,
                  .matrices = work.matrices,
                  .weights = work.weights,
                  .singular = work.singular,
                  .predictions = work.predictions} {
  if (!field.cancels()) return;
  std::ranges::copy(field.references, cancelling_.references);
  std::vector<unsigned> predictors(field.count);
  for (Index beam = 0; beam < field.count; ++beam) predictors[beam] = field.predictors(beam);
  queue_.write(work.predictors, predictors);
}

void Canceller::train(const Stack& beams, CancelReport& report) {
  cancelling_.beams = cancelling_.kept = beams;
  cancelling_.kept.samples = work_.kept;
  kernels_->compare_references(cancelling_);

  std::vector<int> active;
  unsigned live = 0;
  unsigned distinct = 0;
  for (int patch = 0; const PatchSummary& summary : queue_.read(work_.summaries, beams.patches())) {
    live |= summary.live;
    distinct |= summary.distinct;
    if (summary.active != 0) active.push_back(patch);
    ++patch;
  }
  for (std::size_t i = 0; live != 0 && i < field_.references.size(); ++i) {
    if ((distinct >> i & 1U) == 0)
      ((live >> i & 1U) == 0 ? report.dead : report.identical).insert(field_.references[i]);
  }
  queue_.write(work_.active, active);
  cancelling_.active_count = static_cast<int>(active.size());
}

void Canceller::apply(Range beams, CancelReport& report) {
  report.patches += beams.size() * cancelling_.beams.patches();
  if (cancelling_.active_count == 0) return;
  const Index batch = work_.system_capacity / cancelling_.active_count;
  for (Index first = beams.begin; first < beams.end; first += batch) {
    cancelling_.targets = Range{first, first + batch}.within(beams);
    const Index systems = cancelling_.system_count();
    kernels_->pose_predictions(cancelling_);
    queue_.solve({work_.matrices, work_.weights, work_.singular, kReferences, systems});
    kernels_->subtract_predictions(cancelling_);
    for (Index system = 0; const Prediction& prediction : queue_.read(work_.predictions, systems)) {
      report.cancelled += prediction.result == CancelResult::cancelled ? 1 : 0;
      report.singular += prediction.result == CancelResult::singular ? 1 : 0;
      report.most_gain = std::max<double>(report.most_gain, prediction.gain);
      if (prediction.copies_reference) report.identical.insert(first + system / cancelling_.active_count);
      ++system;
    }
  }
}

}  // namespace beamsift
