#include "pipeline/pulse/engine.hpp"

#include <stdexcept>

namespace beamsift {

PulseEngine::PulseEngine(const PulsePlan& plan, Index beams, Rings rings,
                         std::unique_ptr<PulseKernels> kernels)
    : plan_(plan), kernels_(std::move(kernels)), work_(plan, beams, rings, queue_.memory()) {
  std::vector<std::uint32_t> shares(plan.header.channels);
  for (Index channel = 0; channel < plan.header.channels; ++channel)
    shares[channel] =
        static_cast<std::uint32_t>(std::llround(std::ldexp(plan.dispersion.share(channel), kShareBits)));
  queue_.write(work_.shares, shares);
  queue_.write(work_.levels, plan.levels);
  queue_.write(work_.channel_places, work_.layout.channel_places());
  for (std::size_t i = 0; i < plan.sums.stages.size(); ++i)
    queue_.write(work_.partials[i], work_.layout.partials(i));
  queue_.write(work_.by_delay, plan.sums.by_delay);
  queue_.write(work_.terms, work_.layout.terms());
  queue_.clear(reinterpret_cast<std::uint64_t*>(queue_.memory()), work_.state_words);
}

int PulseEngine::first_busy_level() const {
  int level = 0;
  while (level < plan_.level_count() && searched() >= work_.history.end + plan_.sums.lifetimes[level])
    ++level;
  return level;
}

void PulseEngine::append(const CleanChunk& chunk, Index first_beam) {
  cleaned_ = chunk.of_beams(plan_, Range{0, beams()}.shifted(first_beam));
  received_ = work_.history.end + chunk.spectra;
  work_.history.end += plan_.chunk;
  queue_.upload(work_.live, &chunk.live[first_beam * kEighths], beams() * kEighths * Index{sizeof(int)});
}

std::vector<Survivor> PulseEngine::search_group(Range group, int first_level) {
  const SumPlan& sums = plan_.sums;
  const SumLayout& layout = work_.layout;
  const auto count = static_cast<int>(group.size());
  std::int16_t* carried = work_.carried + group.begin * layout.carried_samples;
  const SumStore store{work_.sums, layout.sum_samples, carried,     layout.carried_samples,
                       count,      plan_.chunk,        chunk_index_};
  ChunkDownsampling job{
      .cleaned = cleaned_,
      .coarser = {work_.coarser, plan_.chunk_samples(), count, work_.history.channels, plan_.chunk},
      .edges = work_.edges + 2 * group.begin * std::ssize(layout.channel_places()),
      .history = work_.history,
      .store = store,
      .channel_places = work_.channel_places,
      .first_level = first_level};
  job.cleaned.samples = cleaned_.row(group.begin, 0);
  job.history.samples += group.begin * plan_.history_samples;
  kernels_->downsample(job);

  const auto stage_of = [&](std::size_t i) {
    const SumPlan::Stage& stage = sums.stages[i];
    const auto first = std::ranges::lower_bound(stage.partials, first_level, {}, &PartialSum::level);
    const Range busy{first - stage.partials.begin(), std::ssize(stage.partials)};
    return SumStage{store, work_.partials[i], work_.terms, busy, stage.shift, stage.limit};
  };
  const std::size_t last = sums.stages.size() - 1;
  for (std::size_t i = 0; i < last; ++i) kernels_->store_sums(stage_of(i));
  const Index cells = count * sums.cells;
  const Index trials = std::ssize(sums.trials);
  queue_.clear(work_.cells, cells);
  kernels_->search_sums({stage_of(last), trials, work_.by_delay, work_.noise + group.begin * trials,
                         work_.live + group.begin * kEighths, plan_.seed_snr, work_.cells, sums.cells});
  return queue_.read(work_.survivors,
                     queue_.compact({work_.cells, cells, work_.scan, work_.survivors, cells}));
}

std::vector<Survivor> PulseEngine::search() {
  const int first_level = first_busy_level();
  std::vector<Survivor> cells;
  for (Index first = 0; first < beams() && first_level < plan_.level_count(); first += work_.group_beams) {
    for (const Survivor& cell :
         search_group(Range{first, first + work_.group_beams}.within({0, beams()}), first_level))
      cells.push_back({cell.index + first * plan_.sums.cells, cell.key});
  }
  ++chunk_index_;
  return cells;
}

std::vector<SeriesSample> PulseEngine::sum_series(std::span<const SeriesRequest> requests) {
  std::vector<SeriesSample> samples;
  while (!requests.empty()) {
    std::vector<Index> counts;
    Index sections = 0;
    for (const SeriesRequest& request : requests) {
      const Index more = ceil_div(request.length, kSeriesSection);
      if (std::ssize(counts) == PulseWorkspace::kBatch || sections + more > PulseWorkspace::kSectionBatch)
        break;
      counts.push_back(more);
      sections += more;
    }
    if (counts.empty()) throw std::logic_error("a series is longer than the workspace");
    const Index count = std::ssize(counts);
    queue_.upload(work_.requests, requests.data(), count * Index{sizeof(SeriesRequest)});
    queue_.write(work_.offsets, counts);
    queue_.exclusive_scan(work_.offsets, count);
    kernels_->sum_series(
        {revealed_, work_.shares, work_.requests, work_.offsets, count, sections, work_.series});
    const Index before = std::ssize(samples);
    samples.resize(before + sections * kSeriesSection);
    queue_.download(samples.data() + before, work_.series,
                    sections * kSeriesSection * Index{sizeof(SeriesSample)});
    requests = requests.subspan(count);
  }
  return samples;
}

void PulseEngine::erase(std::span<const Erasure> erasures) {
  in_batches(queue_, erasures, work_.erasures, PulseWorkspace::kBatch, [&](Index count) {
    kernels_->erase({revealed_, work_.shares, work_.erasures, count});
  });
}

}  // namespace beamsift
