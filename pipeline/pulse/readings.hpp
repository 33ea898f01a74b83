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

  // One searching queue's share of the beams. Interference adds up in the beams' mean, which may then need as
  // many fits as dozens of beams. So on one GPU it has a queue to itself.
  Range beams_of(const PulsePlan& plan, const MemoryPlan& memory, Index queue) const {
    const bool worth_a_queue = memory.queues > 1 && memory.workers == 1;
    const Index alone = beams.contains(plan.field.mean()) && worth_a_queue ? 1 : 0;
    const Index queues = memory.queues - alone;
    const Index shared = beams.size() - alone;
    if (queue == queues) return {beams.end - 1, beams.end};
    return Range{queue * shared / queues, (queue + 1) * shared / queues}.shifted(beams.begin);
  }

  Index groups;
  Range beams;  // the beams' mean counts as the last
  bool posts;
  bool sights;
  bool last;
};

}  // namespace beamsift
