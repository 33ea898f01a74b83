#pragma once

// How a pulse search takes its beams in groups, when they do not all fit the memory. It reads the files
// several times, and each reading is one tile of the graph. Every reading cleans all the beams, since the
// canceller needs them together, and then searches one group.
//
// A burst is measured in every beam, so it must be known before any history passes it. With three groups:
//
//     reading          0      1      2      3      4
//     group            A      B      C      A      B
//     posts pulses     yes    yes    yes
//     sights bursts                  yes    yes    yes
//
// A group's second reading repeats its first, so the result is that of searching all beams at once. If beams
// are not compared, each group is read only once. Only the last reading gives candidates and a record.

#include "pipeline/graph/memory_plan.hpp"
#include "pipeline/pulse/plan.hpp"

namespace beamsift {

struct GroupReading {
  static Index count_for(const PulsePlan& plan, Index groups) {
    return plan.field.measures ? 2 * groups - 1 : groups;
  }

  GroupReading(const PulsePlan& plan, const MemoryPlan& memory, Index tile)
      : groups(plan.field.measures ? (memory.tiles + 1) / 2 : memory.tiles),
        beams{tile % groups * plan.field.searched() / groups,
              (tile % groups + 1) * plan.field.searched() / groups},
        posts(tile < groups),
        sights(plan.field.measures && tile + 1 >= groups),
        last(tile + 1 == memory.tiles) {}

  // Interference adds up in the beams' mean, which may then need as many fits as dozens of beams. So on one
  // GPU it has one of the queues to itself.
  static Index mean_queues(const PulsePlan& plan, Index workers, Index queues) {
    return plan.field.searched() > plan.beams && workers == 1 && queues > 1 ? 1 : 0;
  }

  // One searching queue's share of the beams. It is in whole bundles, if there are enough. The larger shares
  // come last. The queues are dealt to the workers in turn, so those get even loads.
  Range beams_of(const PulsePlan& plan, const MemoryPlan& memory, Index queue) const {
    const Index alone =
        beams.contains(plan.field.mean()) ? mean_queues(plan, memory.workers, memory.queues) : 0;
    const Index queues = memory.queues - alone;
    const Index shared = beams.size() - alone;
    if (queue == queues) return {beams.end - 1, beams.end};
    const Index unit = ceil_div(shared, kBundleBeams) >= queues ? kBundleBeams : 1;
    const Index units = ceil_div(shared, unit);
    const auto first_of = [&](Index one) {
      return one * (units / queues) + std::max<Index>(0, one - (queues - units % queues));
    };
    return Range{first_of(queue), first_of(queue + 1)}.scaled(unit).within({0, shared}).shifted(beams.begin);
  }

  Index groups;
  Range beams;  // the beams' mean counts as the last
  bool posts;
  bool sights;
  bool last;
};

}  // namespace beamsift
