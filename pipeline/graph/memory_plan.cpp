#include "pipeline/graph/memory_plan.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "pipeline/core/errors.hpp"
#include "pipeline/graph/heap_order.hpp"

namespace beamsift {

Index MemoryPlan::work_bytes() const {
  std::vector<Index> totals(workers);
  for (Index queue = 0; queue < queues; ++queue) totals[queue % workers] += queue_bytes[queue];
  return calibrating_bytes + std::ranges::max(totals);
}

bool fits(const MemoryPlan& memory, const MemoryBudget& budget) {
  return memory.host_bytes <= budget.host_bytes && memory.device_bytes <= budget.device_bytes;
}

void require_within(const MemoryPlan& memory, const MemoryBudget& budget, const char* remedy) {
  if (fits(memory, budget)) return;
  const bool host = memory.host_bytes > budget.host_bytes;
  throw MemoryError(fmt::format(
      "the search needs {} MiB of {} memory and may use {} MiB; raise buffer.{}_mib, or {}",
      ceil_div(host ? memory.host_bytes : memory.device_bytes, kMebibyte), host ? "host" : "GPU",
      (host ? budget.host_bytes : budget.device_bytes) / kMebibyte, host ? "host" : "device", remedy));
}

void size_store(MemoryPlan& memory, const Header& header, Index store_bytes, HeapShape heaps) {
  memory.heaps = heaps;
  memory.store_bytes = store_bytes;
  memory.calibrating_bytes = store_bytes + (heaps ? HeapOrder(header, memory, nullptr).bytes() : 0);
}

Index machine_bytes() { return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE); }

MemoryBudget memory_budget(const BackendLimits& limits, const BufferSettings& settings) {
  const Index card_bytes = limits.free_device_bytes / 10 * 9;
  return {settings.host_bytes > 0 ? settings.host_bytes : machine_bytes() / 2,
          settings.device_bytes > 0 ? std::min(settings.device_bytes, card_bytes) : card_bytes,
          settings.stream_bytes > 0 ? settings.stream_bytes : machine_bytes() / 4};
}

std::string memory_text(const MemoryPlan& memory) {
  return fmt::format("in {} MiB of host memory{}", ceil_div(memory.host_bytes, kMebibyte),
                     memory.device_bytes > 0
                         ? fmt::format(" and {} MiB on the GPU", ceil_div(memory.device_bytes, kMebibyte))
                         : "");
}

}  // namespace beamsift
