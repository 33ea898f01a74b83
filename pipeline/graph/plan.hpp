#pragma once

#include <variant>

#include "pipeline/drift/plan.hpp"
#include "pipeline/graph/search.hpp"
#include "pipeline/pulse/plan.hpp"

namespace beamsift {

// Either search, for code that does not care which.
using Plan = std::variant<DriftPlan, PulsePlan>;

// The one that the settings ask for, or that suits the data. Throws InputError if they cannot be searched.
inline Plan make_plan(const Header& header, const BeamField& beams, const SearchSettings& settings) {
  if (settings.wants_drift(header)) return DriftPlan(header, beams, settings.drift, settings.masks);
  return PulsePlan(header, beams, settings.pulse, settings.masks);
}

// The spectra that a stream must hold at once, for its plan and for a window.
inline Index lookahead(const Header& header, const SearchSettings& settings, const BufferSettings& buffer) {
  if (settings.wants_drift(header)) return DriftPlan::lookahead(header, settings.drift);
  return PulsePlan::lookahead(header, settings.pulse) + buffer.block_spectra;
}

inline MemoryPlan plan_memory(const Plan& plan, const BackendLimits& limits, const BufferSettings& settings,
                              Intake intake = {}) {
  return std::visit([&](const auto& either) { return plan_memory(either, limits, settings, intake); }, plan);
}

inline std::unique_ptr<Search> make_search(const Plan& plan, const MemoryPlan& memory) {
  return std::visit([&](const auto& either) { return make_search(either, memory); }, plan);
}

}  // namespace beamsift
