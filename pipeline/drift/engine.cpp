#include "pipeline/drift/engine.hpp"

#include "pipeline/device/batches.hpp"

namespace beamsift {

DriftEngine::DriftEngine(const DriftPlan& plan, Index core_channels, std::unique_ptr<DriftKernels> kernels)
    : plan_(plan), kernels_(std::move(kernels)), work_(plan, core_channels, queue_.memory()) {}

void DriftEngine::attach(const Tile& tile, float* samples) {
  first_channel_ = tile.plane.begin;
  plane_ = tile.plane_at(samples, plan_);
}

void DriftEngine::blank(std::span<const Blank> blanks) {
  in_batches(queue_, blanks, work_.blanks, Workspace::kBlankBatch,
             [&](Index count) { queue_.blank(plane_, work_.blanks, count); });
}

void DriftEngine::level(std::span<const Pedestal> pedestals) {
  in_batches(queue_, pedestals, work_.pedestals, Workspace::kBlankBatch,
             [&](Index count) { kernels_->level(plane_, work_.pedestals, count); });
}

}  // namespace beamsift
