#include "pipeline/graph/search_graph.hpp"

#include <atomic>
#include <deque>
#include <map>

#include "pipeline/graph/block_reader.hpp"
#include "pipeline/graph/bounded_queue.hpp"
#include "pipeline/graph/stage_group.hpp"

namespace beamsift {

struct SearchGraph::Run {
  struct Result {
    Block block;
    Findings findings;
  };

  const RunHooks& hooks;
  std::deque<BoundedQueue<Block>> blocks;  // one for all lanes, or one for each if they carry state
  BoundedQueue<Result> results;
  BoundedQueue<std::vector<Candidate>> lines;
  std::vector<Findings> last;  // each lane's, once `results` is closed
  std::atomic<bool> aborted = false;
  // Each field is written by one stage only.
  Outcome outcome{};
  StageTimes lane_times{};

  BoundedQueue<Block>& queue(Index lane) { return blocks[lane % std::ssize(blocks)]; }
};

SearchGraph::SearchGraph(std::unique_ptr<Search> search, const MemoryPlan& memory, Backend& backend,
                         ThreadPool& pool)
    : search_(std::move(search)),
      memory_(memory),
      pool_(pool),
      buffer_(memory.buffer, backend.make_residency(memory.buffer, memory.residency)) {
  for (int i = 0; i < memory.lanes; ++i) lanes_.push_back(backend.make_lane(memory.lane_bytes));
}

void SearchGraph::read(Run& run, std::span<Source* const> sources) {
  BlockReader reader(*search_, memory_, sources, buffer_, pool_, run.outcome.gaps);
  while (!reader.done() && buffer_.hint_writing(reader.next_times())) {
    if (run.hooks.stop.stop_requested()) {
      run.outcome.stopped = true;
      reader.abandon("the search was stopped");
      break;
    }
    const Stopwatch watch;
    std::vector<Block> blocks = reader.read_stripe();
    run.outcome.times.read += watch.seconds();
    for (Block& block : blocks) {
      BoundedQueue<Block>& queue = run.queue(block.beams.begin / memory_.block_beams);
      queue.push(std::move(block));
    }
  }
  for (BoundedQueue<Block>& queue : run.blocks) queue.close();
  for (Index beam = 0; beam < std::ssize(sources); ++beam) {
    if (sources[beam] == nullptr || sources[beam]->header().spectra < search_->header().spectra) continue;
    for (const Gap& gap : sources[beam]->lost_tail()) run.outcome.gaps.add(beam, gap);
  }
}

void SearchGraph::work(Run& run, Index lane) {
  const std::unique_ptr<Worker> worker = search_->make_worker(*lanes_[lane], memory_.beams_of(lane));
  while (std::optional<Block> block = run.queue(lane).pop()) {
    const Range times = search_->window(block->window).shifted(memory_.ring_time(block->tile, 0));
    buffer_.hint_reading(block->beams, times);
    Worker::Views views;
    double upload_s = 0;
    for (Index beam = block->beams.begin; beam < block->beams.end; ++beam)
      upload_s +=
          views.emplace_back(std::make_unique<MultibeamBuffer::BeamView>(buffer_, beam, times))->upload_s();
    Findings findings = worker->search(*block, std::move(views));
    findings.times.upload = upload_s;
    run.results.push({std::move(*block), std::move(findings)});
  }
  if (!run.aborted) run.last[lane] = worker->finish();
}

// Takes results in the order that they were read, whichever lane finishes first.
void SearchGraph::sift(Run& run) {
  const std::unique_ptr<Collector> collector = search_->make_collector();
  Outcome& outcome = run.outcome;
  const auto send = [&](std::vector<Candidate> lines) {
    outcome.candidates += std::ssize(lines);
    if (!lines.empty()) run.lines.push(std::move(lines));
  };
  Findings total;
  const auto count = [&](const Findings& findings) {
    outcome.dropped += findings.dropped;
    run.lane_times += findings.times;
    total.samples += findings.samples;
    total.valid_samples += findings.valid_samples;
    total.flagged_samples += findings.flagged_samples;
    total.zero_dm_samples += findings.zero_dm_samples;
    for (const auto& [beam, hole] : findings.holes) {
      outcome.holes.add(beam, {{hole.spectra, search_->header().reordered(hole.channels)},
                               "the samples are constant or not numbers"});
    }
  };

  const Index windows = search_->windows();
  const Index groups = memory_.beam_groups();
  std::map<Index, Run::Result> early;
  Index done = 0;
  while (std::optional<Run::Result> arrived = run.results.pop()) {
    const Stopwatch watch;
    const Block& newest = arrived->block;
    const Index number =
        (newest.tile * windows + newest.window) * groups + newest.beams.begin / memory_.block_beams;
    early.emplace(number, std::move(*arrived));
    for (; early.contains(done); ++done) {
      auto [block, findings] = std::move(early.extract(done).mapped());
      if (block.beams.end == memory_.buffer.beams) {
        buffer_.release(block.window + 1 < windows
                            ? memory_.ring_time(block.tile, search_->window(block.window + 1).begin)
                            : memory_.ring_time(block.tile + 1, 0));
      }
      count(findings);
      send(collector->add(block, std::move(findings)));
    }
    outcome.times.sift += watch.seconds();
    if (run.hooks.progress)
      run.hooks.progress(static_cast<double>(done) / static_cast<double>(memory_.tiles * windows * groups));
  }
  if (run.aborted) return;
  std::ranges::for_each(run.last, count);
  send(collector->finish(std::move(run.last)));
  const auto samples = static_cast<double>(std::max<Index>(total.samples, 1));
  outcome.valid_fraction = static_cast<double>(total.valid_samples) / samples;
  outcome.flagged_fraction = static_cast<double>(total.flagged_samples) / samples;
  outcome.zero_dm_fraction = static_cast<double>(total.zero_dm_samples) / samples;
  run.lines.close();
}

Outcome SearchGraph::run(std::span<Source* const> sources, const RunHooks& hooks) {
  constexpr std::size_t kWindowsAwaitingWrite = 4;
  buffer_.reset();
  const auto pages = static_cast<std::size_t>(memory_.buffer.pages());
  Run run{hooks,
          {},
          BoundedQueue<Run::Result>(pages),
          BoundedQueue<std::vector<Candidate>>(kWindowsAwaitingWrite),
          std::vector<Findings>(memory_.lanes)};
  for (int i = 0; i < (search_->carries_state() ? memory_.lanes : 1); ++i) run.blocks.emplace_back(pages);
  std::atomic<int> busy_lanes = memory_.lanes;
  StageGroup stages([&] {
    run.aborted = true;
    run.lines.abort();
    run.results.abort();
    for (BoundedQueue<Block>& queue : run.blocks) queue.abort();
    buffer_.abort();
  });

  stages.start([&] { read(run, sources); });
  for (int lane = 0; lane < memory_.lanes; ++lane) {
    stages.start([&, lane] {
      work(run, lane);
      if (--busy_lanes == 0) run.results.close();
    });
  }
  stages.start([&] { sift(run); });
  stages.start([&] {
    while (const std::optional<std::vector<Candidate>> lines = run.lines.pop()) {
      const Stopwatch watch;
      hooks.write(*lines);
      run.outcome.times.write += watch.seconds();
    }
  });
  stages.join();

  run.outcome.times += run.lane_times;
  run.outcome.uploaded_bytes = buffer_.uploaded_bytes();
  return std::move(run.outcome);
}

}  // namespace beamsift
