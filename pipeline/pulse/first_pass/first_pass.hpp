#pragma once

// Runs the first pass of the pulse search (partial_sums.hpp) on one device queue, and writes the history.

#include <vector>

#include "pipeline/device/arena.hpp"
#include "pipeline/pulse/kernels.hpp"
#include "pipeline/pulse/plan.hpp"

namespace beamsift {

// The arrays of a first pass over `beams` beams. All pointers are into the back end's memory. The members
// take their room from the arena in the order in which they are declared.
struct FirstPassWorkspace {
  // The plan and the arena must outlive the workspace. The history gets so many spare chunks. A compact one
  // gets one more, since its other levels follow the first only when the fits take the chunk.
  FirstPassWorkspace(const PulsePlan& its_plan, Index beam_count, Index spare_chunks, Arena& its_arena)
      : plan(its_plan), beams(beam_count), arena(its_arena), spare(static_cast<int>(spare_chunks)) {}

  // Sixteen beams fill a GPU, and so do fewer that need an eighth of the scratch memory.
  static Index beams_at_once(const PulsePlan& plan);

  const PulsePlan& plan;
  Index beams;
  Arena& arena;
  int spare;
  PlainLayout layout = plan.history.plain_layout(spare * plan.chunk);
  // The most beams that are searched at a time. Fewer beams never need more memory, so a queue's workspace
  // serves every group of beams.
  Index group_beams = std::min(beams, beams_at_once(plan));

  SumCode* rings = arena.take<SumCode>(beams * plan.batches.ring_samples);

  // These `zero_words` words must start as zeros.
  Index start = arena.bytes();
  SumNoise* noise = arena.take<SumNoise>(beams * plan.batches.teams);
  BoxcarCarry* carries = arena.take<BoxcarCarry>(beams * plan.header.channels * plan.level_count());
  std::uint64_t* cells = arena.take<std::uint64_t>(group_beams * plan.sums.cells);
  std::uint32_t* listed = arena.take<std::uint32_t>(1 + group_beams * plan.sums.cells);
  Index zero_words = (arena.bytes() - start) / 8;

  // Copies of the plan's tables.
  HistoryLevel* levels = arena.take<HistoryLevel>(plan.level_count());
  SumRing* boxcars = arena.take<SumRing>(plan.level_count());
  SumBatch* batches = arena.take<SumBatch>(std::ssize(plan.batches.batches));
  Stretch* stretches = arena.take<Stretch>(std::ssize(plan.batches.stretches));
  Term* terms = arena.take<Term>(std::ssize(plan.batches.terms));
  StoredSum* stored = arena.take<StoredSum>(std::ssize(plan.batches.stored));

  History history{.samples = arena.take<Code>(beams * layout.samples),
                  .beam_samples = layout.samples,
                  .levels = levels,
                  .level_count = static_cast<int>(layout.levels.size()),
                  .beams = static_cast<int>(beams),
                  .channels = static_cast<int>(plan.header.channels),
                  .chunk = plan.chunk,
                  .end = 0,
                  .spare = layout.spare};
  CompactRing* compact_rings = arena.take<CompactRing>(std::ssize(plan.history.compact_rings));
  Index compact_blocks =
      plan.history.compact_blocks +
      (plan.history.compact_levels > 0 ? (spare + 1) * plan.chunk_samples() / kBlockSamples : 0);
  CompactHistory compact{.words = arena.take<std::uint32_t>(beams * compact_blocks * kBlockWords),
                         .steps = arena.take<StepCode>(beams * compact_blocks),
                         .beam_blocks = compact_blocks,
                         .rings = compact_rings,
                         .level_count = plan.history.compact_levels,
                         .chunk_bits = std::ilogb(plan.chunk),
                         .spare = spare + 1,
                         .chunks = 0};
  int* live = arena.take<int>(beams * kEighths);  // a copy of CleanChunk::live

  // Scratch.
  std::int16_t* coarser =
      arena.take<std::int16_t>(group_beams * plan.chunk_samples() / ChunkDownsampling::kScratchShare);
};

// For each chunk, call append() and search(). After the last chunk, call search() until drained().
class FirstPass {
 public:
  // The workspace and the kernels must outlive the first pass.
  FirstPass(const FirstPassWorkspace& work, PulseKernels& kernels);

  // The history, with the chunk that was last appended.
  const History& history() const { return history_; }
  // How many spectra have been covered, in whole chunks. It goes on past the end of the data.
  Index searched() const { return chunk_index_ * plan_.chunk; }
  // Whether the last of the data has passed through every partial sum, so that search() can find no more.
  bool drained() const { return first_busy_level() == plan_.level_count(); }

  // Takes the next chunk, whose samples must stay in place until the next search() has returned. `live` is
  // in the host's memory, laid out as CleanChunk::live.
  void append(const ChunkSamples& cleaned, const int* live);
  // Searches the next chunk, or zeros if none was appended. Returns the cells that hold a peak, in order of
  // their index, which is beam * SumPlan::cells + cell.
  std::vector<Survivor> search();

 private:
  // The finest level whose partial sums may still hold data. Finer levels are skipped.
  int first_busy_level() const;
  // Returns the peaks of some of the beams, whose cells count from the first of those.
  std::vector<Survivor> search_group(Range group, int first_level);

  const FirstPassWorkspace& work_;
  const PulsePlan& plan_ = work_.plan;
  PulseKernels& kernels_;
  DeviceQueue& queue_ = kernels_.queue;
  History history_ = work_.history;
  Index chunk_index_ = 0;
  ChunkSamples cleaned_{};
};

}  // namespace beamsift
