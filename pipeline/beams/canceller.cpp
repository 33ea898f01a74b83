#include "pipeline/beams/canceller.hpp"

namespace beamsift {

Canceller::Workspace::Workspace(const BeamField& field, const Stack& widest, Arena& arena) {
  // The systems that are solved at once, unless one beam has more or all beams have fewer. Their matrices
  // take 16 MiB. The number is a judgement, not a measurement: more would take more memory, and save waits
  // for the device.
  constexpr Index kUsualSystems = 8192;
  constexpr Index kMatrix = Index{kReferences} * kReferences;
  if (!field.cancels()) return;
  const Index patches = widest.patches();
  system_capacity = std::clamp(kUsualSystems, patches, patches * field.count);
  arrays.kept.samples = arena.take<std::byte>(widest.bytes(std::ssize(field.references)));
  arrays.summaries = arena.take<PatchSummary>(patches);
  arrays.covariances = arena.take<float>(patches * kMatrix);
  arrays.predictors = arena.take<unsigned>(field.count);
  arrays.active = arena.take<int>(patches);
  arrays.matrices = arena.take<double>(system_capacity * kMatrix);
  arrays.weights = arena.take<double>(system_capacity * kReferences);
  arrays.singular = arena.take<int>(system_capacity);
  arrays.predictions = arena.take<Prediction>(system_capacity);
}

Canceller::Canceller(const BeamField& field, const Workspace& work, float clip,
                     std::unique_ptr<BeamKernels> kernels)
    : field_(field),
      system_capacity_(work.system_capacity),
      kernels_(std::move(kernels)),
      cancelling_(work.arrays) {
  if (!field.cancels()) return;
  cancelling_.reference_count = static_cast<int>(field.references.size());
  cancelling_.mean = static_cast<int>(field.mean());
  cancelling_.clip = clip;
  std::ranges::copy(field.references, cancelling_.references);
  std::vector<unsigned> predictors(field.count);
  for (Index beam = 0; beam < field.count; ++beam) predictors[beam] = field.predictors(beam);
  queue_.write(cancelling_.predictors, predictors);
}

void Canceller::train(const Stack& beams, CancelReport& report) {
  // The copy of the references has the shape of the stack, in memory of its own.
  void* const kept_samples = cancelling_.kept.samples;
  cancelling_.beams = cancelling_.kept = beams;
  cancelling_.kept.samples = kept_samples;
  for (int i = 0; i < kReferences; ++i) {
    const int own = i < cancelling_.reference_count ? i : 0;
    cancelling_.starts[0][i] = beams.bytes(cancelling_.references[own]);
    cancelling_.starts[1][i] = beams.bytes(own);
    cancelling_.in_use[i] = own == i ? 1 : 0;
  }
  kernels_->compare_references(cancelling_);

  std::vector<int> active;
  unsigned live = 0;
  unsigned distinct = 0;
  for (int patch = 0; const PatchSummary& summary : queue_.read(cancelling_.summaries, beams.patches())) {
    live |= summary.live;
    distinct |= summary.distinct;
    if (summary.active != 0) active.push_back(patch);
    ++patch;
  }
  // A reference is reported if it is distinct in no patch. If no reference has data, none is singled out.
  for (std::size_t i = 0; live != 0 && i < field_.references.size(); ++i) {
    if ((distinct >> i & 1U) == 0)
      ((live >> i & 1U) == 0 ? report.dead : report.identical).insert(field_.references[i]);
  }
  queue_.write(cancelling_.active, active);
  cancelling_.active_count = static_cast<int>(active.size());
}

void Canceller::apply(Range beams, CancelReport& report) {
  report.patches += beams.size() * cancelling_.beams.patches();
  if (cancelling_.active_count == 0) return;
  const Index batch = system_capacity_ / cancelling_.active_count;
  for (Index first = beams.begin; first < beams.end; first += batch) {
    cancelling_.targets = Range{first, first + batch}.within(beams);
    const Index systems = cancelling_.system_count();
    kernels_->pose_predictions(cancelling_);
    queue_.solve({cancelling_.matrices, cancelling_.weights, cancelling_.singular, kReferences, systems});
    kernels_->subtract_predictions(cancelling_);
    for (Index system = 0; const Prediction& prediction : queue_.read(cancelling_.predictions, systems)) {
      report.cancelled += prediction.result == CancelResult::cancelled ? 1 : 0;
      report.singular += prediction.result == CancelResult::singular ? 1 : 0;
      report.most_gain = std::max<double>(report.most_gain, prediction.gain);
      if (prediction.copies_reference) report.identical.insert(first + system / cancelling_.active_count);
      ++system;
    }
  }
}

}  // namespace beamsift
