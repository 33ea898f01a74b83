#include "pipeline/pulse/first_pass/first_pass.hpp"

namespace beamsift {

FirstPass::FirstPass(const FirstPassWorkspace& work, PulseKernels& kernels) : work_(work), kernels_(kernels) {
  queue_.write(work_.levels, plan_.levels);
  queue_.write(work_.channel_places, work_.layout.channel_places());
  for (std::size_t i = 0; i < plan_.sums.stages.size(); ++i)
    queue_.write(work_.partials[i], work_.layout.partials(i));
  queue_.write(work_.by_delay, plan_.sums.by_delay);
  queue_.write(work_.terms, work_.layout.terms());
  queue_.clear(reinterpret_cast<std::uint64_t*>(work_.carried), work_.state_words);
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
  const SumPlan& sums = plan_.sums;
  const SumLayout& layout = work_.layout;
  const auto count = static_cast<int>(group.size());
  std::int16_t* carried = work_.carried + group.begin * layout.carried_samples;
  const SumStore store{work_.sums, layout.sum_samples, carried,     layout.carried_samples,
                       count,      plan_.chunk,        chunk_index_};
  ChunkDownsampling job{
      .cleaned = cleaned_,
      .coarser = {work_.coarser, plan_.chunk_samples(), count, history_.channels, plan_.chunk},
      .edges = work_.edges + 2 * group.begin * std::ssize(layout.channel_places()),
      .history = history_,
      .store = store,
      .channel_places = work_.channel_places,
      .first_level = first_level};
  job.cleaned.samples = cleaned_.row(group.begin, 0);
  job.history.samples += group.begin * plan_.history_samples;
  kernels_.downsample(job);

  const auto stage_of = [&](std::size_t i) {
    const SumPlan::Stage& stage = sums.stages[i];
    const auto first = std::ranges::lower_bound(stage.partials, first_level, {}, &PartialSum::level);
    const Range busy{first - stage.partials.begin(), std::ssize(stage.partials)};
    return SumStage{store, work_.partials[i], work_.terms, busy, stage.shift, stage.limit};
  };
  const std::size_t last = sums.stages.size() - 1;
  for (std::size_t i = 0; i < last; ++i) kernels_.store_sums(stage_of(i));
  const Index cells = count * sums.cells;
  const Index trials = std::ssize(sums.trials);
  queue_.clear(work_.cells, cells);
  kernels_.search_sums({stage_of(last), trials, work_.by_delay, work_.noise + group.begin * trials,
                        work_.live + group.begin * kEighths, plan_.seed_snr, work_.cells, sums.cells});
  return queue_.read(work_.survivors,
                     queue_.compact({work_.cells, cells, work_.scan, work_.survivors, cells}));
}

std::vector<Survivor> FirstPass::search() {
  const int first_level = first_busy_level();
  std::vector<Survivor> cells;
  for (Index first = 0; first < work_.beams && first_level < plan_.level_count();
       first += work_.group_beams) {
    for (const Survivor& cell :
         search_group(Range{first, first + work_.group_beams}.within({0, work_.beams}), first_level))
      cells.push_back({cell.index + first * plan_.sums.cells, cell.key});
  }
  ++chunk_index_;
  return cells;
}

}  // namespace beamsift
