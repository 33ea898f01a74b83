#pragma once

#include <variant>

#include "pipeline/drift/plan.hpp"
#include "pipeline/graph/search.hpp"
#include "pipeline/pulse/plan.hpp"

namespace beamsift {

// Either search, for code that does not care which.
using Plan = std::variant<DriftPlan, PulsePlan>;

// The one that the settings ask for, or that suits the data. Throws InputError if they cannot be searched.
inline Plan make_plan(const Header& header, Index beams, const SearchSettings& settings) {
  if (settings.wants_drift(header)) return DriftPlan(header, beams, settings.drift, settings.masks);
  return PulsePlan(header, beams, settings.pulse, settings.masks);
}

inline MemoryPlan plan_memory(const Plan& plan, const BackendLimits& limits, const BufferSettings& settings,
                              RingDepth depth = RingDepth::streaming) {
  return std::visit([&](const auto& either) { return plan_memory(either, limits, settings, depth); }, plan);
}

inline std::unique_ptr<Search> make_search(const Plan& plan, const MemoryPlan& memory) {
  return std::visit([&](const auto& either) { return make_search(either, memory); }, plan);
}

}  // namespace beamsift
