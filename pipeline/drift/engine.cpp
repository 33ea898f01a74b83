#include "pipeline/drift/engine.hpp"

namespace beamsift {
namespace {

template <class Item, class Apply>
void in_batches(Lane& lane, std::span<const Item> items, Item* room, const Apply& apply) {
  for (Index first = 0; first < std::ssize(items); first += Workspace::kBlankBatch) {
    const Index count = std::min(Workspace::kBlankBatch, std::ssize(items) - first);
    lane.upload(room, &items[first], count * Index{sizeof(Item)});
    apply(count);
  }
}

}  // namespace

DriftEngine::DriftEngine(const DriftPlan& plan, Index core_channels, Lane& lane)
    : plan_(plan), lane_(lane), work_(plan, core_channels, lane.memory()) {}

void DriftEngine::blank(std::span<const Blank> blanks) {
  in_batches(lane_, blanks, work_.blanks, [&](Index count) { lane_.blank(plane_, work_.blanks, count); });
}

void DriftEngine::level(std::span<const Pedestal> pedestals) {
  in_batches(lane_, pedestals, work_.pedestals,
             [&](Index count) { lane_.level(plane_, work_.pedestals, count); });
}

}  // namespace beamsift
