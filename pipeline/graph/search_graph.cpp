#include "pipeline/graph/search_graph.hpp"

#include <atomic>
#include <map>

#include "pipeline/graph/bounded_queue.hpp"
#include "pipeline/graph/stage_group.hpp"
#include "pipeline/sift/sifter.hpp"

namespace beamsift {

struct SearchGraph::Result {
  Block block;
  Peeled found{};
  Index samples = 0;
  DriftEngine::Usable usable{};
  StageTimes times{};
};

struct SearchGraph::Run {
  const RunHooks& hooks;
  BoundedQueue<Block> blocks;
  BoundedQueue<Result> results;
  BoundedQueue<std::vector<Candidate>> lines;
  // Each field is written by one stage only.
  Outcome outcome{};
  StageTimes lane_times{};
};

SearchGraph::SearchGraph(const DriftPlan& plan, const MemoryPlan& memory, Backend& backend, ThreadPool& pool)
    : plan_(plan),
      memory_(memory),
      pool_(pool),
      buffer_(memory.buffer, backend.make_residency(memory.buffer, memory.residency)) {
  for (int i = 0; i < memory.lanes; ++i) lanes_.push_back(backend.make_lane(memory.lane_bytes));
}

void SearchGraph::read(Run& run, std::span<Source* const> sources) {
  BlockReader reader(plan_, memory_, sources, buffer_, pool_, run.outcome.gaps);
  while (!reader.done() && buffer_.hint_writing(reader.next_times())) {
    if (run.hooks.stop.stop_requested()) {
      run.outcome.stopped = true;
      reader.abandon("the search was stopped");
      break;
    }
    const Stopwatch watch;
    std::vector<Block> blocks = reader.read_stripe();
    run.outcome.times.read += watch.seconds();
    for (Block& block : blocks) run.blocks.push(std::move(block));
  }
  run.blocks.close();
  for (Index beam = 0; beam < plan_.beams; ++beam) {
    if (sources[beam] == nullptr || sources[beam]->header().spectra < plan_.header.spectra) continue;
    for (const Gap& gap : sources[beam]->lost_tail()) run.outcome.gaps.add(beam, gap);
  }
}

SearchGraph::Result SearchGraph::search(DriftEngine& engine, Block block) {
  const Tile tile(plan_, memory_.core_channels, block.tile);
  const Range times = plan_.window(block.window).shifted(memory_.ring_time(block.tile, 0));
  Result result{.block = std::move(block), .samples = tile.core.size() * times.size()};
  const Index beam = result.block.beam;
  buffer_.hint_reading({beam, beam + 1}, times);
  {
    const MultibeamBuffer::BeamView view(buffer_, beam, times);
    const Stopwatch watch;
    result.usable = engine.calibrate(tile, view.rows(), result.block.missing);
    result.times.upload = view.upload_s();
    result.times.calibrate = watch.seconds();
  }
  result.found = peel(engine, tile, result.times);
  return result;
}

// Takes results in the order that they were read, whichever lane finishes first.
void SearchGraph::sift(Run& run) {
  Sifter sifter(plan_);
  const auto send = [&](std::vector<Candidate> lines) {
    run.outcome.candidates += std::ssize(lines);
    if (!lines.empty()) run.lines.push(std::move(lines));
  };
  const Index block_count = memory_.tiles * plan_.windows * plan_.beams;
  std::map<Index, Result> early;
  Index done = 0;
  Index samples = 0;
  Index valid_samples = 0;
  while (std::optional<Result> arrived = run.results.pop()) {
    const Stopwatch watch;
    const Index number =
        (arrived->block.tile * plan_.windows + arrived->block.window) * plan_.beams + arrived->block.beam;
    early.emplace(number, std::move(*arrived));
    for (; early.contains(done); ++done) {
      const Result result = std::move(early.extract(done).mapped());
      const Block& block = result.block;
      sifter.add(block.window, block.tile, block.beam, result.found.hits);
      run.outcome.dropped += result.found.dropped;
      run.lane_times += result.times;
      samples += result.samples;
      valid_samples += result.usable.samples;
      for (const auto& [rows, channels] : result.usable.holes) {
        const Region hole{rows.shifted(plan_.window(block.window).begin), plan_.header.reordered(channels)};
        run.outcome.holes.add(block.beam, {hole, "the samples are constant or not numbers"});
      }
      if (block.beam + 1 < plan_.beams) continue;
      buffer_.release(block.window + 1 < plan_.windows
                          ? memory_.ring_time(block.tile, plan_.window(block.window + 1).begin)
                          : memory_.ring_time(block.tile + 1, 0));
      if (block.tile + 1 == memory_.tiles) send(sifter.finish_before(block.window + 1));
    }
    run.outcome.times.sift += watch.seconds();
    if (run.hooks.progress) run.hooks.progress(static_cast<double>(done) / static_cast<double>(block_count));
  }
  send(sifter.finish_before(plan_.windows));
  run.outcome.valid_fraction =
      static_cast<double>(valid_samples) / static_cast<double>(std::max<Index>(samples, 1));
  run.lines.close();
}

Outcome SearchGraph::run(std::span<Source* const> sources, const RunHooks& hooks) {
  constexpr std::size_t kWindowsAwaitingWrite = 4;
  buffer_.reset();
  const auto pages = static_cast<std::size_t>(memory_.buffer.pages());
  Run run{hooks, BoundedQueue<Block>(pages), BoundedQueue<Result>(pages),
          BoundedQueue<std::vector<Candidate>>(kWindowsAwaitingWrite)};
  std::atomic<int> busy_lanes = memory_.lanes;
  StageGroup stages([&] {
    run.lines.abort();
    run.results.abort();
    run.blocks.abort();
    buffer_.abort();
  });

  stages.start([&] { read(run, sources); });
  for (const std::unique_ptr<Lane>& lane : lanes_) {
    stages.start([&, own = lane.get()] {
      DriftEngine engine(plan_, memory_.core_channels, *own);
      while (std::optional<Block> block = run.blocks.pop())
        run.results.push(search(engine, std::move(*block)));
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
