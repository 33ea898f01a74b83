#include "pipeline/pulse/engine.hpp"

#include <stdexcept>

#include "pipeline/device/batches.hpp"

namespace beamsift {

PulseEngine::PulseEngine(const PulsePlan& plan, Index beams, std::unique_ptr<PulseKernels> kernels)
    : plan_(plan), kernels_(std::move(kernels)), work_(plan, beams, queue_.memory()) {
  std::vector<std::uint32_t> delays(plan.header.channels);
  for (Index channel = 0; channel < plan.header.channels; ++channel)
    delays[channel] =
        static_cast<std::uint32_t>(std::llround(std::ldexp(plan.dispersion.share(channel), kDelayBits)));
  queue_.write(work_.delays, delays);
  queue_.write(work_.levels, plan.levels);
  queue_.write(work_.channel_rows, plan.rows.channel_rows);
  for (std::size_t i = 0; i < plan.rows.stored.size(); ++i)
    queue_.write(work_.stored_rows[i], plan.rows.stored[i].rows);
  queue_.write(work_.searched_rows, plan.rows.searched.rows);
  queue_.write(work_.terms, plan.rows.terms);
  queue_.clear(work_.carried, work_.carried_words);
}

int PulseEngine::first_busy_rung() const {
  int rung = 0;
  while (rung < plan_.rungs() && searched() >= work_.history.end + plan_.rows.memories[rung]) ++rung;
  return rung;
}

void PulseEngine::append(const CleanSpan& span, Index first_beam) {
  cleaned_ = span.part(plan_, Range{0, beams()}.shifted(first_beam));
  received_ = work_.history.end + span.spectra;
  work_.history.end += plan_.span;
  queue_.upload(work_.live, &span.live[first_beam * kParts], beams() * kParts * Index{sizeof(int)});
}

std::vector<Survivor> PulseEngine::search_group(Range group, int first_rung) {
  const RowPlan& rows = plan_.rows;
  const auto count = static_cast<int>(group.size());
  const RowStore store{
      work_.rows, rows.row_samples, work_.tails + group.begin * rows.tail_samples, rows.tail_samples, count,
      plan_.span, span_index_};
  Descent descent{.cleaned = cleaned_,
                  .coarser = {work_.coarser, plan_.header.channels * plan_.span, count,
                              work_.history.channels, plan_.span},
                  .edges = work_.edges + 2 * group.begin * std::ssize(rows.channel_rows),
                  .history = work_.history,
                  .store = store,
                  .channel_rows = work_.channel_rows,
                  .first_rung = first_rung};
  descent.cleaned.samples = cleaned_.row(group.begin, 0);
  descent.history.samples += group.begin * plan_.history_samples;
  kernels_->descend(descent);

  const auto stage_of = [&](const RowPlan::Stage& stage, const SumRow* table) {
    return RowStage{store,       table,
                    work_.terms, {stage.first_rows[first_rung], std::ssize(stage.rows)},
                    stage.shift, stage.limit};
  };
  for (std::size_t i = 0; i < rows.stored.size(); ++i)
    kernels_->store_rows(stage_of(rows.stored[i], work_.stored_rows[i]));
  const Index cells = count * rows.cells;
  const Index searched_rows = std::ssize(rows.trials);
  queue_.clear(work_.cells, cells);
  kernels_->search_rows({stage_of(rows.searched, work_.searched_rows), searched_rows,
                         work_.noise + group.begin * searched_rows, work_.live + group.begin * kParts,
                         rows.channel_variance, plan_.seed_snr, work_.cells, rows.cells});
  return queue_.read(work_.survivors,
                     queue_.compact({work_.cells, cells, work_.scan, work_.survivors, cells}));
}

std::vector<Survivor> PulseEngine::search() {
  const int first_rung = first_busy_rung();
  std::vector<Survivor> cells;
  for (Index first = 0; first < beams() && first_rung < plan_.rungs(); first += work_.group_beams) {
    for (const Survivor& cell :
         search_group(Range{first, first + work_.group_beams}.within({0, beams()}), first_rung))
      cells.push_back({cell.index + first * plan_.rows.cells, cell.key});
  }
  ++span_index_;
  return cells;
}

std::vector<SeriesSample> PulseEngine::sum_series(std::span<const SeriesRequest> requests) {
  std::vector<SeriesSample> samples;
  while (!requests.empty()) {
    std::vector<Index> counts;
    Index chunks = 0;
    for (const SeriesRequest& request : requests) {
      const Index more = ceil_div(request.length, kSeriesChunk);
      if (std::ssize(counts) == PulseWorkspace::kBatch || chunks + more > PulseWorkspace::kChunkBatch) break;
      counts.push_back(more);
      chunks += more;
    }
    if (counts.empty()) throw std::logic_error("a series is longer than the workspace");
    const Index count = std::ssize(counts);
    queue_.upload(work_.requests, requests.data(), count * Index{sizeof(SeriesRequest)});
    queue_.write(work_.offsets, counts);
    queue_.exclusive_scan(work_.offsets, count);
    kernels_->sum_series(
        {revealed_, work_.delays, work_.requests, work_.offsets, count, chunks, work_.series});
    const Index before = std::ssize(samples);
    samples.resize(before + chunks * kSeriesChunk);
    queue_.download(samples.data() + before, work_.series,
                    chunks * kSeriesChunk * Index{sizeof(SeriesSample)});
    requests = requests.subspan(count);
  }
  return samples;
}

void PulseEngine::erase(std::span<const Erasure> erasures) {
  in_batches(queue_, erasures, work_.erasures, PulseWorkspace::kBatch, [&](Index count) {
    kernels_->erase({revealed_, work_.delays, work_.erasures, count});
  });
}

}  // namespace beamsift
