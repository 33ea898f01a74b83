#include "pipeline/graph/memory_plan.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "pipeline/core/errors.hpp"
#include "pipeline/drift/workspace.hpp"
#include "pipeline/graph/heap_order.hpp"
#include "pipeline/graph/stores.hpp"
#include "pipeline/pulse/workspace.hpp"

namespace beamsift {
namespace {

// Larger tiles gain nothing: their fixed costs are already spread thin.
constexpr Index kMaxCoreChannels = Index{1} << 20;
constexpr Index kMaxTileSamples = Index{1} << 26;
// The host memory that a search takes when its tiles can be efficient within it.
constexpr Index kModestBytes = 1024 * kMebibyte;
constexpr Index kModestBytesPerBeam = 128 * kMebibyte;

// Enough to spread the fixed costs of reading and uploading a block.
constexpr Index kPulsePageBytes = 8 * kMebibyte;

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

// The beams are shared out among the queues. One stripe is read and one uploaded while a third is cleaned.
MemoryPlan cut_pulses(const PulsePlan& plan, const BackendLimits& limits, Index spans, Index slots,
                      Intake intake) {
  constexpr Index kStripes = 3;
  MemoryPlan memory{.core_channels = plan.header.channels, .tiles = 1, .block_beams = plan.beams};
  BufferShape& buffer = memory.buffer;
  buffer.beams = plan.beams;
  buffer.stripe_spectra = spans * plan.span;
  buffer.row_bytes = plan.header.channels * sample_bytes(plan.header.sample_type);
  memory.stripes_per_tile = ceil_div(plan.header.spectra, buffer.stripe_spectra);
  buffer.stripes = intake.kind == Intake::Kind::preloaded ? memory.stripes_per_tile
                                                          : std::min(memory.stripes_per_tile, kStripes);
  buffer.device_pages = limits.has_device ? std::min(buffer.pages(), slots * plan.beams) : buffer.pages();
  memory.workers = limits.has_device ? std::min(limits.workers, plan.beams) : 1;
  memory.queues = static_cast<int>(std::min(limits.queues * memory.workers, plan.beams));
  memory.slots = limits.has_device ? std::min(slots, memory.stripes_per_tile) : 1;
  const Index share = ceil_div(plan.field.searched(), memory.queues);
  memory.workspace_bytes = PulseWorkspace(plan, share, nullptr).bytes;
  memory.queue_bytes =
      memory.workspace_bytes + (memory.workers > 1 ? CleanSpan::shape(plan).bytes(share) : 0);
  size_store(memory, plan.header, PulseStore(plan, memory, nullptr).arena.bytes(), intake.heaps);
  const Index work_bytes = memory.work_bytes();
  memory.host_bytes = buffer.host_bytes() + (limits.has_device ? 0 : work_bytes);
  memory.device_bytes = limits.has_device ? buffer.device_bytes() + work_bytes : 0;
  return memory;
}

struct Planner {
  const DriftPlan& plan;
  const BackendLimits& limits;
  MemoryBudget budget;
  Intake intake;

  MemoryPlan cut(Index core_channels, int queues, bool whole_input) const {
    const Header& header = plan.header;
    const Index windows = plan.windows(header.spectra);
    const bool stream = intake.kind == Intake::Kind::stream;
    // Only a file's windows share their stripes.
    const Index per_window = windows == 1 || stream ? 1 : 3;
    MemoryPlan memory;
    memory.core_channels = core_channels;
    memory.tiles = ceil_div(plan.covered.size(), core_channels);
    memory.queues = static_cast<int>(
        std::min<Index>(queues, memory.tiles * std::min<Index>(windows, queues) * plan.beams));

    BufferShape& buffer = memory.buffer;
    buffer.beams = plan.beams;
    buffer.stripe_spectra = per_window == 1 ? plan.tree.spectra : plan.hop;
    const Index loaded =
        std::min(TileWidths(plan, core_channels).loaded + 2 * intake.heaps.channels, header.channels);
    buffer.row_bytes = round_up(loaded * sample_bytes(header.sample_type), 256);
    memory.stripes_per_tile = stream ? windows : ceil_div(header.spectra, buffer.stripe_spectra);
    buffer.stripes = memory.tiles * memory.stripes_per_tile;
    // While a window is calibrated, one stripe may be uploaded and another read.
    const Index ahead = std::min<Index>(2, ceil_div(queues, plan.beams));
    if (!whole_input) buffer.stripes = std::min(buffer.stripes, per_window + ahead);
    // Enough for every queue's beam and the one that is being calibrated, unless queues were given up for
    // room.
    const Index slots = limits.has_device && queues > 1 ? 1 + ceil_div(queues, plan.beams) : 1;
    memory.slots = std::min(slots, memory.tiles * std::min(windows, slots));
    memory.queue_bytes = Workspace(plan, core_channels, nullptr).bytes;
    size_store(memory, header, DriftStore(plan, memory, nullptr).arena.bytes(), intake.heaps);

    const Index work_bytes = memory.work_bytes();
    buffer.device_pages = buffer.pages();
    memory.host_bytes = buffer.host_bytes() + (limits.has_device ? 0 : work_bytes);
    if (limits.has_device) {
      const Index room = (budget.device_bytes - work_bytes) / buffer.page_bytes();
      buffer.device_pages = std::min(buffer.pages(), std::max(room, per_window));
      memory.device_bytes = buffer.device_bytes() + work_bytes;
    }
    return memory;
  }

  // Halves the tile until it is modest, but not until most of it is overlap, unless it must.
  Index choose_core() const {
    const Index overlap = 2 * (plan.reach + plan.margin + plan.layout.reach());
    const Index modest = kModestBytes + (plan.beams - 1) * kModestBytesPerBeam;
    const Index whole_band = round_up(plan.covered.size(), plan.zone);
    Index core = kMaxCoreChannels;
    while (core < 2 * overlap) core *= 2;
    for (; core > plan.zone; core /= 2) {
      const MemoryPlan memory = cut(std::min(core, whole_band), limits.queues, false);
      const bool small = memory.host_bytes <= modest && core * plan.tree.spectra <= kMaxTileSamples;
      if (fits(memory, budget) && (small || core < 2 * overlap)) break;
    }
    return std::min(core, whole_band);
  }
};

}  // namespace

Index machine_bytes() { return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE); }

MemoryBudget memory_budget(const BackendLimits& limits, const BufferSettings& settings) {
  const Index card_bytes = limits.free_device_bytes / 10 * 9;
  return {settings.host_bytes > 0 ? settings.host_bytes : machine_bytes() / 2,
          settings.device_bytes > 0 ? std::min(settings.device_bytes, card_bytes) : card_bytes,
          settings.stream_bytes > 0 ? settings.stream_bytes : machine_bytes() / 4};
}

MemoryPlan plan_memory(const DriftPlan& plan, const BackendLimits& limits, const BufferSettings& settings,
                       Intake intake) {
  const Planner planner{plan, limits, memory_budget(limits, settings), intake};
  const bool whole_input = intake.kind == Intake::Kind::preloaded;
  const Index core = settings.tile_channels > 0
                         ? round_up(std::min(settings.tile_channels, plan.covered.size()), plan.zone)
                         : planner.choose_core();
  int queues = limits.queues;
  while (queues > 1 && !fits(planner.cut(core, queues, whole_input), planner.budget)) --queues;
  MemoryPlan memory = planner.cut(core, queues, whole_input);
  memory.residency = settings.residency;
  require_within(memory, planner.budget,
                 plan.beams > 1 ? "lower window_s or the drift limit, or search fewer beams at once"
                                : "lower window_s or the drift limit");
  return memory;
}

MemoryPlan plan_memory(const PulsePlan& plan, const BackendLimits& limits, const BufferSettings& settings,
                       Intake intake) {
  const MemoryBudget budget = memory_budget(limits, settings);
  const Index span_bytes = plan.span * plan.header.channels * sample_bytes(plan.header.sample_type);
  // A stream's lines wait for the end of their block.
  const Index usual = intake.kind == Intake::Kind::stream ? 1 : kPulsePageBytes / span_bytes;
  const Index wanted = settings.block_spectra > 0 ? ceil_div(settings.block_spectra, plan.span) : usual;
  const Index spans = std::clamp<Index>(wanted, 1, ceil_div(plan.header.spectra, plan.span));
  MemoryPlan memory = cut_pulses(plan, limits, spans, 2, intake);
  // With one slot the stages take turns, which is slower.
  for (const Index slots : {2, 1}) {
    if (!fits(memory, budget)) memory = cut_pulses(plan, limits, 1, slots, intake);
  }
  memory.residency = settings.residency;
  require_within(memory, budget, "lower the DM limit or search fewer beams at once");
  return memory;
}

}  // namespace beamsift
