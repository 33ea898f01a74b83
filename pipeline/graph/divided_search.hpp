#pragma once

#include <deque>

#include "pipeline/graph/plan.hpp"
#include "pipeline/graph/search_graph.hpp"

namespace beamsift {

// One observation's search on all of a back end's workers. A file's band is divided among them for the drift
// search, with a graph for each. Anything else has one graph, whose pulse queues may be on several.
class DividedSearch {
 public:
  // Plans it, as plan_memory() does. It stays in one piece unless `divisible`.
  DividedSearch(const Plan& plan, const BackendLimits& limits, const BufferSettings& settings, Intake intake,
                bool divisible);

  Index parts() const { return std::ssize(parts_); }
  // Of the first part.
  const MemoryPlan& memory() const { return parts_.front().memory; }
  // Of the host, and of each worker.
  MemoryBudget need() const;

  void allocate(Backend& backend, ThreadPool& pool, Index first_worker);
  // As SearchGraph's. No two parts are in the same hook at once, but their lines come in any order.
  Outcome run(std::span<Source* const> sources, const RunHooks& hooks);
  Outcome run(Stream& stream, const RunHooks& hooks) { return parts_.front().graph->run(stream, hooks); }

 private:
  struct Part {
    Plan plan;
    MemoryPlan memory;
    std::unique_ptr<SearchGraph> graph;
  };

  std::deque<Part> parts_;
};

}  // namespace beamsift
