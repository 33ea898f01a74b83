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
  // Of a task, or of calibrating a block. A block is numbered after its tasks.
  struct Result {
    Index number;
    Findings findings;
    std::optional<Block> block;
  };
  struct Queued {
    Index number;
    Pass::Task task;
  };

  Run(const SearchGraph& graph, const RunHooks& given, Outcome& sums, Index first_spectrum)
      : hooks(given),
        outcome(sums),
        first(first_spectrum),
        pass(graph.search_->start({*graph.calibrating_, graph.queues_})),
        blocks(graph.memory_.buffer.pages()),
        results(graph.memory_.buffer.pages()) {
    // The slots bound the tasks.
    for (int i = 0; i < (graph.search_->carries_state() ? graph.memory_.queues : 1); ++i)
      tasks.emplace_back(kOpenEnded);
  }

  BoundedQueue<Queued>& tasks_of(Index queue) { return tasks[queue % std::ssize(tasks)]; }

  template <class Reader>
  void take_stripe(Reader& reader) {
    const Stopwatch watch;
    std::vector<Block> stripe = reader.read_stripe();
    hooks.activity->step();
    hooks.activity->blocks += std::ssize(stripe);
    unreported_s += watch.seconds();
    for (Block& block : stripe) {
      block.read_s = std::exchange(unreported_s, 0);
      blocks.push(std::move(block));
    }
  }

  const RunHooks& hooks;
  Outcome& outcome;  // each field is written by one stage only
  Index first;
  std::unique_ptr<Pass> pass;  // outlives the tasks
  BoundedQueue<Block> blocks;
  std::deque<BoundedQueue<Queued>> tasks;  // one for all queues, or one for each if they carry state
  BoundedQueue<Result> results;
  BoundedQueue<std::vector<Candidate>> lines{kWindowsAwaitingWrite};

  std::atomic<bool> aborted = false;
  double unreported_s = 0;  // of reading stripes that completed no block
};

SearchGraph::SearchGraph(std::unique_ptr<Search> search, const MemoryPlan& memory, Backend& backend,
                         ThreadPool& pool, Index first_worker)
    : search_(std::move(search)),
      memory_(memory),
      pool_(pool),
      buffer_(memory.buffer, backend.worker(first_worker).make_residency(memory.buffer, memory.residency)),
      calibrating_(backend.worker(first_worker).make_queue(memory.calibrating_bytes)) {
  for (int i = 0; i < memory.queues; ++i)
    queues_.push_back(backend.worker(first_worker + i % memory.workers).make_queue(memory.queue_bytes));
}

void SearchGraph::calibrate(Run& run) {
  Index number = 0;
  const Pass::HandOn hand_on = [&](int queue, Pass::Task task) {
    if (memory_.overlaps()) {
      run.tasks_of(queue).push({number++, std::move(task)});
    } else {
      run.results.push({number++, task(queue)});
    }
  };
  while (std::optional<Block> block = run.blocks.pop()) {
    buffer_.hint_reading(block->beams, block->times);
    BlockSamples samples;
    double upload_s = 0;
    for (Index beam = block->beams.begin; beam < block->beams.end; ++beam) {
      const auto& view = samples.views.emplace_back(
          std::make_unique<MultibeamBuffer::BeamView>(buffer_, beam, block->times));
      samples.rows.push_back(view->rows());
      upload_s += view->upload_s();
    }
    if (memory_.heaps) HeapOrder(search_->header(), memory_, calibrating_.get()).apply(*block, samples);
    Findings findings = run.pass->calibrate(*block, std::move(samples), hand_on);
    if (block->beams.end == memory_.buffer.beams) buffer_.release(block->next_time);
    findings.times.read = block->read_s;
    findings.times.upload = upload_s;
    run.results.push({number++, std::move(findings), std::move(block)});
  }
  if (!run.aborted) run.pass->drain(hand_on);
}

// Takes results in the order of their numbers, whichever queue finishes first.
void SearchGraph::sift(Run& run) {
  const Header& header = search_->header();
  Outcome& outcome = run.outcome;
  const auto send = [&](std::vector<Candidate> lines) {
    for (Candidate& line : lines) line.most_gain = outcome.cancelling.most_gain;
    outcome.candidates += std::ssize(lines);
    run.hooks.activity->lines += std::ssize(lines);
    if (!lines.empty()) run.lines.push(std::move(lines));
  };
  const auto count = [&](const Findings& findings) {
    outcome.dropped += findings.dropped;
    outcome.times += findings.times;
    outcome.samples += findings.samples;
    outcome.cancelling += findings.cancelling;
    for (const auto& [beam, hole] : findings.holes) {
      outcome.holes.add(beam, {{hole.spectra.shifted(run.first), header.reordered(hole.channels)},
                               "the samples are constant or not numbers"});
    }
  };

  const auto window_blocks = static_cast<double>(memory_.tiles * memory_.beam_groups());
  const double all_blocks = window_blocks * static_cast<double>(search_->windows(header.spectra));
  std::map<Index, Run::Result> early;
  Index next = 0;
  Index blocks = 0;
  StageTimes times;  // since the last block
  while (std::optional<Run::Result> arrived = run.results.pop()) {
    const Index number = arrived->number;
    early.emplace(number, std::move(*arrived));
    while (early.contains(next)) {
      const Run::Result result = std::move(early.extract(next++).mapped());
      count(result.findings);
      times += result.findings.times;
      run.hooks.activity->step();
      if (!result.block) continue;

      const Block& block = *result.block;
      const Index fresh =
          block.spectra.end - (block.window > 0 ? search_->window(block.window - 1, kOpenEnded).end : 0);
      const double queues_s = (times.search + times.refine + times.sift) / memory_.queues;
      BlockReport report{.share_done = static_cast<double>(++blocks) / all_blocks,
                         .data_s = static_cast<double>(fresh) * header.spectrum_s / window_blocks,
                         .busy_s = memory_.overlaps() ? std::max({times.upload, times.calibrate, queues_s})
                                                      : times.calibrate + queues_s,
                         .samples = result.findings.samples,
                         .times = std::exchange(times, {})};
      const Stopwatch watch;
      send(run.pass->sift(block));
      const double sift_s = watch.seconds();
      outcome.times.sift += sift_s;
      report.times.sift += sift_s;
      report.latency_s = seconds_between(block.arrived, time_now());
      --run.hooks.activity->blocks;
      if (run.hooks.progress) run.hooks.progress(report);
    }
  }
  if (run.aborted) return;
  send(run.pass->sift_rest());
  run.lines.close();
}

void SearchGraph::execute(Run& run, const std::function<void()>& read, const std::function<void()>& cancel) {
  buffer_.reset();
  std::atomic<int> busy_queues = memory_.queues;
  StageGroup stages([&] {
    run.aborted = true;
    run.lines.abort();
    run.results.abort();
    run.blocks.abort();
    for (BoundedQueue<Run::Queued>& queue : run.tasks) queue.abort();
    run.pass->abort();
    buffer_.abort();
    cancel();
  });

  stages.start([&] {
    read();
    run.blocks.close();
  });
  stages.start([&] {
    calibrate(run);
    for (BoundedQueue<Run::Queued>& queue : run.tasks) queue.close();
  });
  for (int queue = 0; queue < memory_.queues; ++queue) {
    stages.start([&, queue] {
      while (const std::optional<Run::Queued> queued = run.tasks_of(queue).pop())
        run.results.push({queued->number, queued->task(queue)});
      if (--busy_queues == 0) run.results.close();
    });
  }
  stages.start([&] { sift(run); });
  stages.start([&] {
    while (std::optional<std::vector<Candidate>> lines = run.lines.pop()) {
      if (run.first > 0) {
        for (Candidate& line : *lines) count_from_start(line, run.first, search_->header());
      }
      const Index count = std::ssize(*lines);
      run.hooks.write(std::move(*lines));
      run.hooks.activity->step();
      run.hooks.activity->lines -= count;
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
