#include "pipeline/pulse/first_pass/first_pass.hpp"

namespace beamsift {

Index FirstPassWorkspace::beams_at_once(const PulsePlan& plan) {
  const Index bytes_each = 12 * plan.sums.cells + 2 * plan.chunk_samples() / ChunkDownsampling::kScratchShare;
  const Index most = std::clamp<Index>(plan.scratch_bytes / 8 / bytes_each, 1, 16);
  return most < kBundleBeams ? most : most - most % kBundleBeams;
}

FirstPass::FirstPass(const FirstPassWorkspace& work, PulseKernels& kernels) : work_(work), kernels_(kernels) {
  queue_.write(work_.levels, work_.layout.levels);
  queue_.write(work_.compact_rings, plan_.history.compact_rings);
  queue_.write(work_.boxcars, plan_.batches.boxcars);
  queue_.write(work_.batches, plan_.batches.batches);
  queue_.write(work_.stretches, plan_.batches.stretches);
  queue_.write(work_.terms, plan_.batches.terms);
  queue_.write(work_.stored, plan_.batches.stored);
  queue_.fill(reinterpret_cast<std::uint64_t*>(work_.rings), work_.beams * plan_.batches.ring_samples / 8,
              std::uint64_t{0x0101010101010101} * sum_code(0, kSumLimit));
  queue_.clear(reinterpret_cast<std::uint64_t*>(work_.noise), work_.zero_words);
}

void FirstPass::append(const ChunkSamples& cleaned, const int* live) {
  cleaned_ = cleaned;
  history_.end += plan_.chunk;
  queue_.upload(work_.live, live, work_.beams * kEighths * Index{sizeof(int)});
}

int FirstPass::first_busy_level() const {
  int level = 0;
  while (level < plan_.level_count() && searched() >= history_.end + plan_.sums.lifetimes[level]) ++level;
  return level;
}

std::vector<Survivor> FirstPass::search_group(Range group, int first_level) {
  const SumBatches& tables = plan_.batches;
  History history = history_;
  history.samples += group.begin * history.beam_samples;
  history.beams = static_cast<int>(group.size());
  SumCode* const rings = work_.rings + group.begin * tables.ring_samples;
  bool boxcars_hold_data = false;
  for (int level = 0; level < plan_.level_count(); ++level)
    boxcars_hold_data |= searched() < history.end + (Index{tables.boxcars[level].length} << level);
  if (boxcars_hold_data) {
    constexpr int kShare = ChunkDownsampling::kScratchShare;
    ChunkDownsampling job{.cleaned = cleaned_,
                          .coarser = {work_.coarser, plan_.chunk_samples() / kShare, history.beams,
                                      history.channels, plan_.chunk / kShare},
                          .history = history,
                          .rings = rings,
                          .beam_rings = tables.ring_samples,
                          .first_spectrum = searched(),
                          .boxcars = work_.boxcars,
                          .carries = work_.carries + group.begin * history.channels * plan_.level_count(),
                          .level_count = plan_.level_count()};
    job.cleaned.samples = cleaned_.row(group.begin, 0);
    kernels_.downsample(job);
    if (work_.compact.level_count > 0 && !job.is_empty()) {
      CompactFilling filling{job.cleaned, work_.compact.from_beam(group.begin), 0};
      filling.source.beams = history.beams;
      filling.compact.chunks = chunk_index_ + 1;
      kernels_.fill_compact(filling);
    }
  }

  const auto stage_of = [&](std::size_t i) {
    const auto& [all, first_stored] = tables.stages[i];
    const auto batches = std::span(tables.batches).subspan(all.begin, all.size());
    const auto from_level = [&](int level) {
      return batches.end() - std::ranges::lower_bound(batches, level, {}, &SumBatch::level);
    };
    const Index busy = from_level(first_level);
    return SumStage{
        .beams = history.beams,
        .chunk = plan_.chunk,
        .end = history.end,
        .rings = rings,
        .beam_rings = tables.ring_samples,
        .first_spectrum = searched(),
        .batches = work_.batches + all.end - busy,
        .batch_count = busy,
        .long_batches = std::max<Index>(0, busy - from_level(std::ilogb(plan_.chunk / (2 * kMaxSection)))),
        .stretches = work_.stretches,
        .terms = work_.terms,
        .sums = work_.stored + first_stored,
        .shift = plan_.sums.stages[i].shift,
        .limit = plan_.sums.stages[i].limit};
  };
  const std::size_t last = tables.stages.size() - 1;
  for (std::size_t i = 0; i < last; ++i) kernels_.store_sums(stage_of(i));
  return kernels_.search_sums({stage_of(last), work_.noise + group.begin * tables.teams, tables.teams,
                               work_.live + group.begin * kEighths, plan_.seed_snr, work_.cells,
                               plan_.sums.cells, work_.listed});
}

std::vector<Survivor> FirstPass::search() {
  const int first_level = first_busy_level();
  std::vector<Survivor> cells;
  for (Index first = 0; first < work_.beams && first_level < plan_.level_count();
       first += work_.group_beams) {
    const Range group = Range{first, first + work_.group_beams}.within({0, work_.beams});
    for (const Survivor& cell : search_group(group, first_level))
      cells.push_back({cell.index + first * plan_.sums.cells, cell.key});
  }
  std::ranges::sort(cells, {}, &Survivor::index);
  ++chunk_index_;
  return cells;
}

}  // namespace beamsift
