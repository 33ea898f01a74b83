#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "app/commands/commands.hpp"
#include "library/recovery.hpp"
#include "pipeline/graph/search.hpp"

namespace beamsift::app {

// Simulated beams with known signals, and the search that they get.
struct Workload {
  std::shared_ptr<const Search> search;
  std::vector<std::unique_ptr<Source>> beams;
  std::function<Recovery(std::span<const Candidate>)> score;
  Index coarse_size;  // 0 if its speed is counted in seconds of data
};

// All of them if `names` is empty. Throws UsageError for an unknown one.
std::vector<std::string> choose_workloads(const std::vector<std::string>& names);

// Without a card, pulse workloads have one beam unless `options` says otherwise.
Workload make_workload(const std::string& name, const BenchOptions& options, const BeamSettings& settings,
                       bool has_device, ThreadPool& pool);

}  // namespace beamsift::app
