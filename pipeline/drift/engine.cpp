#include "pipeline/drift/engine.hpp"

#include "pipeline/backend/batches.hpp"

namespace beamsift {

DriftEngine::DriftEngine(const DriftPlan& plan, Index core_channels, Lane& lane)
    : plan_(plan), lane_(lane), work_(plan, core_channels, lane.memory()) {}

void DriftEngine::attach(const Tile& tile, float* samples) {
  first_channel_ = tile.plane.begin;
  plane_ = tile.plane_at(samples, plan_);
}

void DriftEngine::blank(std::span<const Blank> blanks) {
  in_batches(lane_, blanks, work_.blanks, Workspace::kBlankBatch,
             [&](Index count) { lane_.blank(plane_, work_.blanks, count); });
}

void DriftEngine::level(std::span<const Pedestal> pedestals) {
  in_batches(lane_, pedestals, work_.pedestals, Workspace::kBlankBatch,
             [&](Index count) { lane_.level(plane_, work_.pedestals, count); });
}

}  // namespace beamsift
