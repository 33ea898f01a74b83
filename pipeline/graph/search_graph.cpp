#include "pipeline/graph/search_graph.hpp"

#include <fmt/core.h>

#include <atomic>
#include <deque>
#include <map>

#include "pipeline/graph/block_reader.hpp"
#include "pipeline/graph/bounded_queue.hpp"
#include "pipeline/graph/heap_order.hpp"
#include "pipeline/graph/stage_group.hpp"
#include "pipeline/graph/stream_reader.hpp"

namespace beamsift {
namespace {

constexpr std::size_t kWindowsAwaitingWrite = 4;
// A stream may run for months.
constexpr Index kListedStreamGaps = 1000;

void count_from_start(Candidate& line, Index first, const Header& header) {
  const double first_s = static_cast<double>(first) * header.spectrum_s;
  line.name = fmt::format("r{}{}", first, line.name);
  line.track = fmt::format("r{}{}", first, line.track);
  for (double* time_s : {&line.time_s, &line.on_from_s, &line.on_until_s}) *time_s += first_s;
}

}  // namespace

// One pass of the stages, over the spectra from `first` on.
struct SearchGraph::Run {
  struct Result {
    Block block;
    Findings findings;
    double busy_s;
  };

  Run(const SearchGraph& graph, const RunHooks& given, Outcome& sums, Index first_spectrum)
      : hooks(given),
        outcome(sums),
        first(first_spectrum),
        block_beams(graph.memory_.block_beams),
        results(graph.memory_.buffer.pages()),
        last(graph.memory_.lanes) {
    for (int i = 0; i < (graph.search_->carries_state() ? graph.memory_.lanes : 1); ++i)
      blocks.emplace_back(graph.memory_.buffer.pages());
  }

  BoundedQueue<Block>& queue(Index lane) { return blocks[lane % std::ssize(blocks)]; }

  template <class Reader>
  void take_stripe(Reader& reader) {
    const Stopwatch watch;
    std::vector<Block> stripe = reader.read_stripe();
    hooks.activity->step();
    hooks.activity->blocks += std::ssize(stripe);
    unreported_s += watch.seconds();
    for (Block& block : stripe) {
      block.read_s = std::exchange(unreported_s, 0);
      BoundedQueue<Block>& target = queue(block.beams.begin / block_beams);
      target.push(std::move(block));
    }
  }

  const RunHooks& hooks;
  Outcome& outcome;  // each field is written by one stage only
  Index first;
  Index block_beams;
  std::deque<BoundedQueue<Block>> blocks;  // one for all lanes, or one for each if they carry state
  BoundedQueue<Result> results;
  BoundedQueue<std::vector<Candidate>> lines{kWindowsAwaitingWrite};
  std::vector<Findings> last;  // each lane's, once `results` is closed
  std::atomic<bool> aborted = false;
  double unreported_s = 0;  // of reading stripes that completed no block
};

SearchGraph::SearchGraph(std::unique_ptr<Search> search, const MemoryPlan& memory, Backend& backend,
                         ThreadPool& pool)
    : search_(std::move(search)),
      memory_(memory),
      pool_(pool),
      buffer_(memory.buffer, backend.make_residency(memory.buffer, memory.residency)) {
  for (int i = 0; i < memory.lanes; ++i) lanes_.push_back(backend.make_lane(memory.lane_bytes));
}

void SearchGraph::work(Run& run, Index lane) {
  const std::unique_ptr<Worker> worker = search_->make_worker(*lanes_[lane], memory_.beams_of(lane));
  while (std::optional<Block> block = run.queue(lane).pop()) {
    const Stopwatch watch;
    buffer_.hint_reading(block->beams, block->times);
    BlockSamples samples;
    double upload_s = 0;
    for (Index beam = block->beams.begin; beam < block->beams.end; ++beam) {
      const auto& view = samples.views.emplace_back(
          std::make_unique<MultibeamBuffer::BeamView>(buffer_, beam, block->times));
      samples.rows.push_back(view->rows());
      upload_s += view->upload_s();
    }
    if (memory_.heaps) HeapOrder(search_->header(), memory_, lanes_[lane].get()).apply(*block, samples);
    Findings findings = worker->search(*block, std::move(samples));
    findings.times.read = block->read_s;
    findings.times.upload = upload_s;
    run.results.push({std::move(*block), std::move(findings), watch.seconds()});
  }
  if (!run.aborted) run.last[lane] = worker->finish();
}

// Takes results in the order that they were read, whichever lane finishes first.
void SearchGraph::sift(Run& run) {
  const std::unique_ptr<Collector> collector = search_->make_collector();
  const Header& header = search_->header();
  Outcome& outcome = run.outcome;
  const auto send = [&](std::vector<Candidate> lines) {
    outcome.candidates += std::ssize(lines);
    run.hooks.activity->lines += std::ssize(lines);
    if (!lines.empty()) run.lines.push(std::move(lines));
  };
  const auto count = [&](const Findings& findings) {
    outcome.dropped += findings.dropped;
    outcome.times += findings.times;
    outcome.samples += findings.samples;
    for (const auto& [beam, hole] : findings.holes) {
      outcome.holes.add(beam, {{hole.spectra.shifted(run.first), header.reordered(hole.channels)},
                               "the samples are constant or not numbers"});
    }
  };

  const auto window_blocks = static_cast<double>(memory_.tiles * memory_.beam_groups());
  const double all_blocks = window_blocks * static_cast<double>(search_->windows(header.spectra));
  std::map<Index, Run::Result> early;
  Index done = 0;
  while (std::optional<Run::Result> arrived = run.results.pop()) {
    const Index number = arrived->block.number;
    early.emplace(number, std::move(*arrived));
    while (early.contains(done)) {
      const Stopwatch watch;
      auto [block, findings, busy_s] = std::move(early.extract(done++).mapped());
      if (block.beams.end == memory_.buffer.beams) buffer_.release(block.next_time);
      count(findings);
      const Index fresh =
          block.spectra.end - (block.window > 0 ? search_->window(block.window - 1, kOpenEnded).end : 0);
      BlockReport report{.share_done = static_cast<double>(done) / all_blocks,
                         .data_s = static_cast<double>(fresh) * header.spectrum_s / window_blocks,
                         .busy_s = busy_s / memory_.lanes,
                         .samples = findings.samples,
                         .times = findings.times};
      send(collector->add(block, std::move(findings)));
      outcome.times.sift += report.times.sift = watch.seconds();
      report.latency_s = seconds_between(block.arrived, time_now());
      run.hooks.activity->step();
      --run.hooks.activity->blocks;
      if (run.hooks.progress) run.hooks.progress(report);
    }
  }
  if (run.aborted) return;
  std::ranges::for_each(run.last, count);
  send(collector->finish(std::move(run.last)));
  run.lines.close();
}

void SearchGraph::execute(Run& run, const std::function<void()>& read, const std::function<void()>& cancel) {
  buffer_.reset();
  std::atomic<int> busy_lanes = memory_.lanes;
  StageGroup stages([&] {
    run.aborted = true;
    run.lines.abort();
    run.results.abort();
    for (BoundedQueue<Block>& queue : run.blocks) queue.abort();
    buffer_.abort();
    cancel();
  });

  stages.start([&] {
    read();
    for (BoundedQueue<Block>& queue : run.blocks) queue.close();
  });
  for (int lane = 0; lane < memory_.lanes; ++lane) {
    stages.start([&, lane] {
      work(run, lane);
      if (--busy_lanes == 0) run.results.close();
    });
  }
  stages.start([&] { sift(run); });
  stages.start([&] {
    while (std::optional<std::vector<Candidate>> lines = run.lines.pop()) {
      if (run.first > 0) {
        for (Candidate& line : *lines) count_from_start(line, run.first, search_->header());
      }
      run.hooks.write(*lines);
      run.hooks.activity->step();
      run.hooks.activity->lines -= std::ssize(*lines);
    }
  });
  stages.join();
  run.outcome.uploaded_bytes += buffer_.uploaded_bytes();
}

Outcome SearchGraph::run(std::span<Source* const> sources, const RunHooks& hooks) {
  Outcome outcome{.spectra = search_->header().spectra};
  Run run(*this, hooks, outcome, 0);
  BlockReader reader(*search_, memory_, sources, buffer_, pool_, outcome.gaps);
  const auto read = [&] {
    while (!reader.done() && buffer_.hint_writing(reader.next_times())) {
      outcome.stopped = hooks.stop.stop_requested();
      if (outcome.stopped) return reader.abandon("the search was stopped");
      run.take_stripe(reader);
    }
  };
  execute(run, read, [] {});
  for (Index beam = 0; beam < std::ssize(sources); ++beam) {
    if (sources[beam] == nullptr || sources[beam]->header().spectra < outcome.spectra) continue;
    for (const Gap& gap : sources[beam]->lost_tail()) outcome.gaps.add(beam, gap);
  }
  return outcome;
}

Outcome SearchGraph::run(Stream& stream, const RunHooks& hooks) {
  Outcome outcome{.gaps = GapList(kListedStreamGaps), .holes = GapList(kListedStreamGaps)};
  Activity& activity = *hooks.activity;
  const auto lose = [&](Range spectra, const char* reason) {
    outcome.gaps.add(kAllBeams, {{spectra, {0, search_->header().channels}}, reason});
  };
  for (Index first = 0;;) {
    Run run(*this, hooks, outcome, first);
    StreamReader reader(*search_, memory_, stream, first, buffer_, pool_, outcome.gaps);
    const auto await_stripe = [&] { return reader.await_stripe(); };
    const auto read = [&] {
      while (buffer_.hint_writing(reader.next_times())) {
        run.take_stripe(reader);
        if (!activity.waiting(await_stripe)) return;
      }
    };
    if (activity.waiting(await_stripe)) execute(run, read, [&] { stream.cancel(); });
    outcome.spectra = stream.await(kOpenEnded).spectra;
    lose({reader.covered(), outcome.spectra}, "too few spectra for a window lie beside shed data");
    const std::optional<Range> shed = activity.waiting([&] { return stream.skip_shed(); });
    if (!shed) return outcome;
    lose(*shed, "shed, because the search was slower than the data");
    first = shed->end;
  }
}

}  // namespace beamsift
