#include "pipeline/drift/memory.hpp"

#include "pipeline/drift/engine.hpp"

namespace beamsift {
namespace {

// A tile grows no larger than this, in channels and in samples of one beam, unless its overlap demands it.
// Larger tiles spread their overlap and their launches thinner, but take more memory. Both are judgements.
// With them, a GBT coarse channel of 16 spectra is one tile.
constexpr Index kMaxCoreChannels = Index{1} << 20;
constexpr Index kMaxTileSamples = Index{1} << 26;
// The host memory that a search keeps to, for one beam and for each further beam, even if it may take more.
// These too are judgements: they trade the size of a tile against room for other searches on the machine.
constexpr Index kModestBytes = 1024 * kMebibyte;
constexpr Index kModestBytesPerBeam = 128 * kMebibyte;

struct Planner {
  const DriftPlan& plan;
  const BackendLimits& limits;
  MemoryBudget budget;
  Intake intake;

  // The memory that tiles of that core size take with up to so many queues. With `whole_input`, the buffer
  // holds all the data at once.
  MemoryPlan cut(Index core_channels, int queues, bool whole_input) const {
    const Header& header = plan.header;
    const Index windows = plan.windows(header.spectra);
    const bool stream = intake.kind == Intake::Kind::stream;
    // A file's overlapping windows share stripes of half a window. The last window can straddle three.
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
    // There are enough slots for every queue to have a beam while one more slot is calibrated. A single
    // queue, or the CPU, calibrates and searches in turn.
    const Index slots = limits.has_device && queues > 1 ? 1 + ceil_div(queues, plan.beams) : 1;
    memory.slots = std::min(slots, memory.tiles * std::min(windows, slots));
    memory.queue_bytes.assign(memory.queues, DriftWorkspace(plan, core_channels, nullptr).bytes);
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

  // Halves the core until the search fits and is modest. Once a third or more of a tile is overlap, only the
  // need to fit halves it further.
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

MemoryPlan plan_memory(const DriftPlan& plan, const BackendLimits& limits, const BufferSettings& settings,
                       Intake intake) {
  // Each queue takes memory, and on an H100 twelve were under 1% faster than eight.
  constexpr int kMostQueues = 10;
  BackendLimits used = limits;
  used.queues = std::min(limits.queues, kMostQueues);
  const Planner planner{plan, used, memory_budget(limits, settings), intake};
  const bool whole_input = intake.kind == Intake::Kind::preloaded;
  const Index core = settings.tile_channels > 0
                         ? round_up(std::min(settings.tile_channels, plan.covered.size()), plan.zone)
                         : planner.choose_core();
  int queues = used.queues;
  while (queues > 1 && !fits(planner.cut(core, queues, whole_input), planner.budget)) --queues;
  MemoryPlan memory = planner.cut(core, queues, whole_input);
  memory.residency = settings.residency;
  require_within(memory, planner.budget,
                 plan.beams > 1 ? "lower window_s or the drift limit, or search fewer beams at once"
                                : "lower window_s or the drift limit");
  return memory;
}

}  // namespace beamsift
