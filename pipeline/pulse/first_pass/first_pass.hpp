#pragma once

// Runs the first pass of the pulse search (partial_sums.hpp) on one device queue, and writes the history.

#include <vector>

#include "pipeline/device/arena.hpp"
#include "pipeline/pulse/first_pass/sum_layout.hpp"
#include "pipeline/pulse/kernels.hpp"
#include "pipeline/pulse/plan.hpp"

namespace beamsift {

// The arrays of a first pass over `beams` beams. All pointers are into the back end's memory. The members
// take their room from the arena in the order in which they are declared.
struct FirstPassWorkspace {
  // The plan and the arena must outlive the workspace.
  FirstPassWorkspace(const PulsePlan& its_plan, Index beam_count, Rings rings, Arena& its_arena)
      : plan(its_plan), layout(plan.sums, plan.chunk, rings), beams(beam_count), arena(its_arena) {
    for (const SumPlan::Stage& stage : plan.sums.stages)
      partials.push_back(arena.take<PartialSum>(std::ssize(stage.partials)));
  }

  const PulsePlan& plan;
  SumLayout layout;
  Index beams;
  Arena& arena;
  Index start = arena.bytes();

  // The state that passes from one chunk to the next. Clearing its `state_words` words starts an observation.
  std::int16_t* carried = arena.take<std::int16_t>(beams * layout.carried_samples);
  std::int16_t* edges = arena.take<std::int16_t>(2 * beams * std::ssize(layout.channel_places()));
  SumNoise* noise = arena.take<SumNoise>(beams * std::ssize(plan.sums.trials));
  Index state_words = (arena.bytes() - start) / 8;

  // Copies of the plan's tables.
  HistoryLevel* levels = arena.take<HistoryLevel>(plan.level_count());
  SumPlace* channel_places = arena.take<SumPlace>(std::ssize(layout.channel_places()));
  std::vector<PartialSum*> partials;  // one table for each stage
  int* by_delay = arena.take<int>(std::ssize(plan.sums.by_delay));
  Term* terms = arena.take<Term>(std::ssize(plan.sums.terms));

  History history{.samples = arena.take<Code>(beams * plan.history_samples),
                  .beam_samples = plan.history_samples,
                  .levels = levels,
                  .level_count = plan.level_count(),
                  .beams = static_cast<int>(beams),
                  .channels = static_cast<int>(plan.header.channels),
                  .chunk = plan.chunk,
                  .end = 0,
                  .spare = plan.spare};
  int* live = arena.take<int>(beams * kEighths);  // a copy of CleanChunk::live

  // Scratch for the first pass, which takes `group_beams` beams at a time.
  Index group_beams = plan.group_of(beams, 2 * (layout.sum_samples + plan.chunk_samples()));
  std::int16_t* sums = arena.take<std::int16_t>(group_beams * layout.sum_samples);
  std::int16_t* coarser = arena.take<std::int16_t>(group_beams * plan.chunk_samples());
  std::uint64_t* cells = arena.take<std::uint64_t>(group_beams * plan.sums.cells);
  Index* scan = arena.take<Index>(group_beams * plan.sums.cells + 1);
  Survivor* survivors = arena.take<Survivor>(group_beams * plan.sums.cells);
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
