#include "app/service/spead_plan.hpp"

#include <fmt/core.h>

#include "io/spead/heap_pool.hpp"
#include "library/prepared_search.hpp"
#include "pipeline/core/errors.hpp"
#include "pipeline/graph/describe.hpp"

namespace beamsift::app {
namespace {

// Takes what the input needs out of `room`.
std::vector<std::string> plan_spead(const SpeadSettings& input, const SearchSettings& search,
                                    BufferSettings& room, const BackendLimits& limits) try {
  const SpeadLayout& layout = input.layout;
  const Header header = layout.header(0, 0);
  const auto plan = plan_search(header, {layout.beams, search.beams}, search);
  const double held_bytes = io::HeapPool(input).bytes_for(lookahead(header, search, room));
  const MemoryBudget budget = memory_budget(limits, room);
  require_stream_room(held_bytes, budget.stream_bytes);
  const MemoryPlan memory = plan->plan_memory(limits, room, {Intake::Kind::stream, layout.heap});
  // A limit of 0 would mean auto.
  room.host_bytes = std::max<Index>(budget.host_bytes - memory.host_bytes, 1);
  room.device_bytes = std::max<Index>(budget.device_bytes - memory.device_bytes, 1);
  std::vector<std::string> lines = describe(*plan, memory);
  lines.push_back(fmt::format(
      "{} beam(s) with a spectrum every {:.6g} s, at {:.3g} Gb/s, held in {:.0f} MiB more", layout.beams,
      header.spectrum_s,
      8e-9 * static_cast<double>(layout.heaps_per_frame() * layout.heap_bytes()) / layout.heap_s(),
      std::ceil(held_bytes / kMebibyte)));
  return lines;
} catch (const InputError& error) {
  throw UsageError(fmt::format("spead://{}: {}", input.listen.front().text(), error.what()));
}

std::vector<std::vector<std::string>> plan_speads(const std::vector<InputSettings>& inputs,
                                                  const SearchSettings& search, BufferSettings room,
                                                  const BackendLimits& limits) {
  std::vector<std::vector<std::string>> all;
  for (const InputSettings& input : inputs) {
    const auto* spead = std::get_if<SpeadSettings>(&input);
    all.push_back(spead != nullptr ? plan_spead(*spead, search, room, limits) : std::vector<std::string>{});
  }
  return all;
}

}  // namespace

std::vector<std::vector<std::string>> describe_spead_inputs(const std::vector<InputSettings>& inputs,
                                                            const SearchSettings& search,
                                                            const BufferSettings& buffer,
                                                            const BackendLimits& limits) try {
  return plan_speads(inputs, search, buffer, limits);
} catch (const UsageError& error) {
  constexpr Index kMoreThanAnyCardBytes = Index{1} << 42;
  if (!limits.has_device) throw;
  BackendLimits ample = limits;
  ample.free_device_bytes = kMoreThanAnyCardBytes;
  plan_speads(inputs, search, buffer, ample);
  throw MemoryError(error.what());
}

}  // namespace beamsift::app
