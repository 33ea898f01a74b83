#pragma once

#include <deque>

#include "pipeline/graph/search_graph.hpp"

namespace beamsift {

// One observation's search on all of a back end's cards. A search that can divide its band (Search::divide)
// gets a graph on each card. Any other has one graph, whose searching queues may be on several cards.
class DividedSearch {
 public:
  // Plans the memory, and throws as Search::plan_memory() does. A stream is never divided, nor anything
  // unless `divisible`.
  DividedSearch(const std::shared_ptr<const Search>& search, const BackendLimits& limits,
                const BufferSettings& settings, Intake intake, bool divisible);

  Index parts() const { return std::ssize(parts_); }
  // The memory plan of the first part.
  const MemoryPlan& memory() const { return parts_.front().memory; }
  // The memory that all parts need of the host, and the most that one needs of its card.
  MemoryBudget need() const;

  // Makes the graphs, on the cards from `first_worker` on.
  void allocate(Backend& backend, ThreadPool& pool, Index first_worker);
  // As SearchGraph::run(), after allocate(). No two parts are in the same hook at once, but their candidates
  // come in any order.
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
