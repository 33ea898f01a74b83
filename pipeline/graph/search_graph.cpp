#include "pipeline/graph/search_graph.hpp"

#include <fmt/core.h>

#include <atomic>
#include <deque>
#include <map>

#include "pipeline/graph/bounded_queue.hpp"
#include "pipeline/graph/heap_order.hpp"
#include "pipeline/graph/recent_blanks.hpp"
#include "pipeline/graph/search_kind.hpp"
#include "pipeline/graph/stage_group.hpp"

namespace beamsift {
namespace {

// The batches of candidates that may wait for the writer. A few cover a slow write to disk; then the whole
// graph waits.
constexpr std::size_t kWindowsAwaitingWrite = 4;

// Makes a candidate of a later stretch count from the start of the observation, and keeps its ids unique.
void count_from_start(Candidate& candidate, Index first, const Header& header) {
  const double first_s = static_cast<double>(first) * header.spectrum_s;
  for (std::string* id : {&candidate.id, &candidate.track_id, &candidate.group}) {
    if (!id->empty()) *id = fmt::format("r{}{}", first, *id);
  }
  for (const Field& field : fields_of(candidate)) {
    if (auto* time_s = field.as<double>(); time_s != nullptr && field.from_start) *time_s += first_s;
    if (auto* times_s = field.as<Bounds>(); times_s != nullptr && field.from_start)
      *times_s = {times_s->low + first_s, times_s->high + first_s};
  }
}

// A candidate's `flagged_channels`, once the stretch has been sifted up to spectrum `sifted`.
std::vector<Range> flagged_around(const Candidate& candidate, const Search& search,
                                  const RecentBlanks& blanks, Index sifted) {
  const Header& header = search.plan().header;
  const Bounds mhz = search.kind.band(candidate);
  const auto channel = [&](double edge_mhz) {
    return std::llround(header.reordered(header.channel_at(edge_mhz)) + 0.5);
  };
  std::vector<Range> runs = blanks.flagged_channels(std::max<Index>(candidate.best_beam(), 0),
                                                    search.surroundings(candidate).within({0, sifted}),
                                                    {channel(mhz.low), channel(mhz.high)});
  for (Range& run : runs) run = header.reordered(run);
  std::ranges::sort(runs, {}, &Range::begin);
  return runs;
}

}  // namespace

// One pass of the stages, over the spectra from `first` on.
struct SearchGraph::Run {
  // The result of a task, or of calibrating a block. Results are numbered in the order in which they must be
  // sifted, so a block's number follows those of its tasks.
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
        pass(graph.search_->start(
            graph.memory_, {*graph.calibrating_, graph.queues_, graph.side_queues_, graph.paired_queues_})),
        blocks(graph.memory_.buffer.pages()),
        results(graph.memory_.buffer.pages()) {
    // The slots bound the tasks.
    for (int i = 0; i < (graph.search_->carries_state() ? graph.memory_.task_queues() : 1); ++i)
      tasks.emplace_back(kOpenEnded);
  }

  BoundedQueue<Queued>& tasks_of(Index queue) { return tasks[queue % std::ssize(tasks)]; }

  void take_stripe(Producer& producer) {
    const Stopwatch watch;
    std::vector<Block> stripe = producer.fill_stripe();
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
  BoundedQueue<std::vector<Candidate>> candidates{kWindowsAwaitingWrite};

  std::atomic<bool> aborted = false;
  double unreported_s = 0;  // of reading stripes that completed no block
};

SearchGraph::SearchGraph(std::shared_ptr<const Search> search, const MemoryPlan& memory, Backend& backend,
                         ThreadPool& pool, Index first_worker)
    : search_(std::move(search)),
      memory_(memory),
      pool_(pool),
      buffer_(memory.buffer, backend.worker(first_worker).make_residency(memory.buffer, memory.residency)),
      calibrating_(backend.worker(first_worker).make_queue(memory.calibrating_bytes)) {
  for (int i = 0; i < memory.queues; ++i)
    queues_.push_back(backend.worker(first_worker + i % memory.workers).make_queue(memory.queue_bytes[i]));
  for (int i = 0; memory.lead > 0 && i < memory.queues; ++i)
    paired_queues_.push_back(backend.worker(first_worker + i % memory.workers).make_queue(1));
  if (memory.assisted) queues_.push_back(backend.worker(first_worker).make_queue(1));
  while (std::ssize(side_queues_) < memory.side_queues)
    side_queues_.push_back(backend.worker(first_worker).make_queue(1));
  if (memory.producer.queue_bytes == 0) return;
  staging_ =
      backend.worker(first_worker).make_residency(memory.producer.staging, ResidencyKind::explicit_copies);
  producing_ = backend.worker(first_worker).make_queue(memory.producer.queue_bytes);
}

void SearchGraph::touch_memory() {
  const auto touch = [](DeviceQueue& queue, Index bytes) {
    queue.clear(reinterpret_cast<std::uint64_t*>(queue.memory()), bytes / Index{sizeof(std::uint64_t)});
  };
  touch(*calibrating_, memory_.calibrating_bytes);
  for (int i = 0; i < memory_.queues; ++i) touch(*queues_[i], memory_.queue_bytes[i]);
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
      samples.runs.push_back(view->runs());
      upload_s += view->upload_s();
    }
    if (memory_.heaps) HeapOrder(search_->plan().header, memory_, calibrating_.get()).apply(*block, samples);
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
  const Header& header = search_->plan().header;
  Outcome& outcome = run.outcome;
  RecentBlanks blanks(header.channels);
  Index sifted = 0;
  const auto send = [&](std::vector<Candidate> candidates) {
    for (Candidate& candidate : candidates) {
      candidate.kind = &search_->kind;
      candidate.most_gain = outcome.cancelling.most_gain;
      candidate.flagged_channels = flagged_around(candidate, *search_, blanks, sifted);
    }
    outcome.candidates += std::ssize(candidates);
    run.hooks.activity->candidates += std::ssize(candidates);
    if (!candidates.empty()) run.candidates.push(std::move(candidates));
  };
  const auto count = [&](const Findings& findings) {
    outcome.dropped += findings.dropped;
    outcome.times += findings.times;
    outcome.samples += findings.samples;
    outcome.cancelling += findings.cancelling;
    for (const auto& [beam, hole] : findings.holes) {
      outcome.holes.add(beam, {{hole.spectra.shifted(run.first), header.reordered(hole.channels)},
                               "the samples are constant or not numbers"});
      if (search_->carries_state()) blanks.add(beam, hole);
    }
    const std::vector<Excision> removed = without_overlaps(findings.removed);
    outcome.removed.add(removed, run.first);
    for (const Excision& excision : removed) blanks.add(excision.beam, excision.region);
  };

  const auto window_blocks = static_cast<double>(memory_.tiles * memory_.beam_groups());
  const double all_blocks = window_blocks * static_cast<double>(search_->windows(memory_, header.spectra));
  std::map<Index, Run::Result> early;
  Index next = 0;
  Index blocks = 0;
  StageTimes times;  // both since the last block
  SampleCounts samples;
  while (std::optional<Run::Result> arrived = run.results.pop()) {
    const Index number = arrived->number;
    early.emplace(number, std::move(*arrived));
    while (early.contains(next)) {
      const Run::Result result = std::move(early.extract(next++).mapped());
      count(result.findings);
      times += result.findings.times;
      samples += result.findings.samples;
      run.hooks.activity->step();
      if (!result.block) continue;

      const Block& block = *result.block;
      const Index fresh = block.spectra.end -
                          (block.window > 0 ? search_->window(memory_, block.window - 1, kOpenEnded).end : 0);
      const double fits_s = times.refine + times.sift;
      const double queues_s =
          (memory_.lead > 0 ? std::max(times.search, fits_s) : times.search + fits_s) / memory_.queues;
      BlockReport report{.share_done = static_cast<double>(++blocks) / all_blocks,
                         .data_s = static_cast<double>(fresh) * header.spectrum_s / window_blocks,
                         .busy_s = memory_.overlaps() ? std::max({times.upload, times.calibrate, queues_s})
                                                      : times.calibrate + queues_s,
                         .samples = std::exchange(samples, {}),
                         .times = std::exchange(times, {})};
      const Stopwatch watch;
      sifted = block.spectra.end;
      send(run.pass->sift(block));
      blanks.forget_before(sifted - search_->lookback());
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
  run.candidates.close();
}

void SearchGraph::execute(Run& run, Producer& producer) {
  buffer_.reset();
  std::atomic<int> busy_queues = memory_.task_queues();
  StageGroup stages([&] {
    run.aborted = true;
    run.candidates.abort();
    run.results.abort();
    run.blocks.abort();
    for (BoundedQueue<Run::Queued>& queue : run.tasks) queue.abort();
    run.pass->abort();
    buffer_.abort();
    producer.cancel();
  });

  stages.start([&] {
    while (buffer_.hint_writing(producer.next_times())) {
      run.take_stripe(producer);
      if (!producer.await_stripe()) break;
    }
    run.blocks.close();
  });
  stages.start([&] {
    calibrate(run);
    for (BoundedQueue<Run::Queued>& queue : run.tasks) queue.close();
  });
  for (int queue = 0; queue < memory_.task_queues(); ++queue) {
    stages.start([&, queue] {
      while (const std::optional<Run::Queued> queued = run.tasks_of(queue).pop())
        run.results.push({queued->number, queued->task(queue)});
      if (--busy_queues == 0) run.results.close();
    });
  }
  stages.start([&] { sift(run); });
  stages.start([&] {
    while (std::optional<std::vector<Candidate>> candidates = run.candidates.pop()) {
      if (run.first > 0) {
        for (Candidate& candidate : *candidates)
          count_from_start(candidate, run.first, search_->plan().header);
      }
      const Index count = std::ssize(*candidates);
      run.hooks.write(std::move(*candidates));
      run.hooks.activity->step();
      run.hooks.activity->candidates -= count;
    }
  });
  stages.join();
  run.outcome.uploaded_bytes += buffer_.uploaded_bytes();
}

Outcome SearchGraph::run(const Supply& supply, const RunHooks& hooks) {
  Outcome outcome;
  const std::unique_ptr<Producer> producer =
      supply({*search_, memory_, buffer_, pool_, hooks, outcome, producing_.get(), staging_.get()});
  while (const std::optional<Index> first = producer->next_stretch()) {
    Run run(*this, hooks, outcome, *first);
    if (producer->await_stripe()) execute(run, *producer);
  }
  return outcome;
}

}  // namespace beamsift
