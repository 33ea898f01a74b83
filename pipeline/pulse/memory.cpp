#include "pipeline/pulse/memory.hpp"

#include <array>

#include "pipeline/pulse/readings.hpp"

namespace beamsift {
namespace {

// The usual size of one beam's part of a block. Larger blocks spread the fixed costs of reading and
// uploading, and need more memory. This value is a judgement, not a measurement.
constexpr Index kPulsePageBytes = 8 * kMebibyte;

// How far the stages may be out of step. With two slots, one block is cleaned while another is searched.
struct Slack {
  Index slots;
  Index lead;  // these two are as in MemoryPlan
  bool prompt;
};
// Interference makes one stage and then another slow for a few chunks, so a GPU has work only if they can be
// this far apart.
constexpr Slack kAmpleSlack{3, kMostLead, false};
// Each of these needs less memory than the one before, and is slower.
constexpr std::array kLesserSlacks{Slack{2, 0, false}, Slack{1, 0, false}, Slack{1, 0, true}};

// The number of searching queues for so many beams. A beam has one to itself if there are enough. Otherwise
// all workers have equally many. A worker's bundles are shared among as many queues as it may have, and it
// then drops the queues that it can do without, while no queue's share grows past the largest.
Index queues_for(Index beams, Index workers, Index most_each) {
  if (beams <= workers * most_each) return beams;
  const Index bundles_each = std::max<Index>(1, ceil_div(beams, kBundleBeams) / workers);
  const Index largest_share = ceil_div(bundles_each, most_each);
  return workers * ceil_div(bundles_each, largest_share);
}

// The memory that blocks of so many chunks need. Each group's beams are shared out among
// the queues.
MemoryPlan cut_pulses(const PulsePlan& plan, const BackendLimits& limits, Index chunks, Slack slack,
                      Index groups, Intake intake) {
  const auto [slots, lead, prompt] = slack;
  // One stripe of the buffer is read and one is uploaded while a third is cleaned.
  constexpr Index kStripes = 3;
  MemoryPlan memory{.core_channels = plan.header.channels,
                    .tiles = GroupReading::count_for(plan, groups),
                    .block_beams = plan.beams};
  BufferShape& buffer = memory.buffer;
  buffer.beams = plan.beams;
  buffer.stripe_spectra = chunks * plan.chunk;
  buffer.row_bytes = plan.header.channels * sample_bytes(plan.header.sample_type);
  memory.stripes_per_tile = ceil_div(plan.header.spectra, buffer.stripe_spectra);
  buffer.stripes = intake.kind == Intake::Kind::preloaded ? memory.stripes_per_tile
                                                          : std::min(memory.stripes_per_tile, kStripes);
  buffer.device_pages =
      limits.has_device ? std::min(buffer.pages(), std::min<Index>(slots, 2) * plan.beams) : buffer.pages();
  const Index fewest = plan.field.searched() / groups;
  memory.workers = limits.has_device ? std::min({limits.workers, plan.beams, fewest}) : 1;
  // A compact history means that memory is dear.
  const Index most_slots = plan.history.compact_levels > 0 ? 2 : slots;
  memory.slots = limits.has_device ? std::min({slots, most_slots, memory.stripes_per_tile}) : 1;
  memory.prompt = prompt || intake.kind == Intake::Kind::stream;
  memory.assisted = limits.has_device;
  memory.lead = limits.has_device ? lead : 0;
  const Index alone = GroupReading::mean_queues(plan, memory.workers, std::min<Index>(limits.queues, fewest));
  memory.queues = static_cast<int>(alone + queues_for(fewest - alone, memory.workers, limits.queues - alone));
  // The search for impulses is slow but narrow, so it runs while the next groups of beams are scaled.
  memory.side_queues = limits.has_device ? PulseCleaner::Workspace::scratches_for(plan, memory.slots) : 0;
  for (int queue = 0; queue < memory.queues; ++queue) {
    Index beams = 0;
    for (Index group = 0; group < groups; ++group)
      beams = std::max(beams, GroupReading(plan, memory, group).beams_of(plan, memory, queue).size());
    memory.queue_bytes.push_back(PulseWorkspace(plan, beams, leeway_of(plan, memory), nullptr).bytes +
                                 (queue % memory.workers > 0 ? CleanChunk::shape(plan).bytes(beams) : 0));
  }
  size_store(memory, plan.header, PulseStore(plan, memory, nullptr).arena.bytes(), intake.heaps);
  const Index work_bytes = memory.work_bytes();
  memory.host_bytes = buffer.host_bytes() + (limits.has_device ? 0 : work_bytes);
  memory.device_bytes = limits.has_device ? buffer.device_bytes() + work_bytes : 0;
  return memory;
}

}  // namespace

MemoryPlan plan_memory(const PulsePlan& plan, const BackendLimits& limits, const BufferSettings& settings,
                       Intake intake) {
  const MemoryBudget budget = memory_budget(limits, settings);
  const Index chunk_bytes = plan.chunk_samples() * sample_bytes(plan.header.sample_type);
  const bool stream = intake.kind == Intake::Kind::stream;
  // A candidate waits for the end of its block, so a stream has the shortest blocks.
  const Index usual = stream ? 1 : kPulsePageBytes / chunk_bytes;
  const Index wanted = settings.block_spectra > 0 ? ceil_div(settings.block_spectra, plan.chunk) : usual;
  const Index chunks = std::clamp<Index>(wanted, 1, ceil_div(plan.header.spectra, plan.chunk));
  MemoryPlan memory =
      cut_pulses(plan, limits, chunks, stream ? kLesserSlacks.front() : kAmpleSlack, 1, intake);
  if (!stream && !fits(memory, budget))
    memory = cut_pulses(plan, limits, chunks, kLesserSlacks.front(), 1, intake);
  const Index most_groups = stream ? 1 : plan.field.searched();
  for (Index groups = 1; groups <= most_groups; ++groups) {
    for (const Slack slack : kLesserSlacks) {
      if (!fits(memory, budget)) memory = cut_pulses(plan, limits, 1, slack, groups, intake);
    }
  }
  memory.residency = settings.residency;
  require_within(memory, budget, "lower the DM limit or search fewer beams at once");
  return memory;
}

}  // namespace beamsift
