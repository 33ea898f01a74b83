#pragma once

#include <deque>

#include "pipeline/graph/search_graph.hpp"

namespace beamsift {

// One observation's search on all of a back end's GPUs. A search that can divide its band (Search::divide) is
// cut into parts, each with a SearchGraph on a GPU of its own. Any other search is one part, with one graph,
// whose searching queues may be on several GPUs.
class DividedSearch {
 public:
  // Plans the memory, and throws as Search::plan_memory() does. The band is divided only if `divisible` is
  // true and the data are not a stream.
  DividedSearch(const std::shared_ptr<const Search>& search, const BackendLimits& limits,
                const BufferSettings& settings, Intake intake, bool divisible);

  Index parts() const { return std::ssize(parts_); }
  // The memory plan of the first part.
  const MemoryPlan& memory() const { return parts_.front().memory; }
  // The host memory of all parts together, and the most GPU memory that any one part needs.
  MemoryBudget need() const;

  // Makes the graphs and allocates their memory. Part i goes on worker `first_worker` + i.
  void allocate(Backend& backend, ThreadPool& pool, Index first_worker);
  // Calls SearchGraph::touch_memory() for each part.
  void touch_memory();
  // Runs all parts side by side, each as SearchGraph::run() does. allocate() must have been called. The parts
  // take turns to call each of the `hooks`, and different parts' candidates come in any order.
  Outcome run(const Supply& supply, const RunHooks& hooks);

 private:
  struct Part {
    std::shared_ptr<const Search> search;
    MemoryPlan memory;
    std::unique_ptr<SearchGraph> graph;
  };

  std::deque<Part> parts_;
};

}  // namespace beamsift
