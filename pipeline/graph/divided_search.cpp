#include "pipeline/graph/divided_search.hpp"

#include <numeric>

#include "pipeline/graph/stage_group.hpp"

namespace beamsift {
namespace {

void add_outcome(Outcome& sum, const Outcome& part) {
  sum.spectra = part.spectra;
  sum.candidates += part.candidates;
  sum.dropped += part.dropped;
  sum.gaps.add(part.gaps);
  sum.holes.add(part.holes);
  sum.removed.add(part.removed);
  sum.samples += part.samples;
  sum.cancelling += part.cancelling;
  sum.stopped |= part.stopped;
  sum.times += part.times;
  sum.uploaded_bytes += part.uploaded_bytes;
  sum.voltage_bytes += part.voltage_bytes;
  sum.voltage_upload_s += part.voltage_upload_s;
}

}  // namespace

DividedSearch::DividedSearch(const std::shared_ptr<const Search>& search, const BackendLimits& limits,
                             const BufferSettings& settings, Intake intake, bool divisible) {
  auto searches = search->divide(divisible && intake.kind != Intake::Kind::stream ? limits.workers : 1);
  if (searches.empty()) searches = {search};
  BufferSettings each = settings;
  each.host_bytes = std::max<Index>(memory_budget(limits, settings).host_bytes / std::ssize(searches), 1);
  for (const auto& part : searches) {
    parts_.push_back({part, intake.planner != nullptr ? intake.planner->plan_memory(*part, limits, each)
                                                      : part->plan_memory(limits, each, intake)});
  }
}

MemoryBudget DividedSearch::need() const {
  MemoryBudget need;
  for (const Part& part : parts_) {
    need.host_bytes += part.memory.host_bytes;
    need.device_bytes = std::max(need.device_bytes, part.memory.device_bytes);
  }
  return need;
}

void DividedSearch::allocate(Backend& backend, ThreadPool& pool, Index first_worker) {
  for (Part& part : parts_) {
    part.graph = std::make_unique<SearchGraph>(part.search, part.memory, backend, pool, first_worker++);
  }
}

void DividedSearch::touch_memory() {
  for (Part& part : parts_) part.graph->touch_memory();
}

Outcome DividedSearch::run(const Supply& supply, const RunHooks& hooks) {
  if (parts() == 1) return parts_.front().graph->run(supply, hooks);
  std::stop_source stop;
  const std::stop_callback pass_on(hooks.stop, [&] { stop.request_stop(); });
  std::mutex writing;
  std::mutex reporting;
  std::vector<double> shares(parts());
  std::vector<Outcome> outcomes(parts());
  const auto count = static_cast<double>(parts());

  StageGroup threads([&] { stop.request_stop(); });
  for (Index index = 0; index < parts(); ++index) {
    threads.start([&, index] {
      const auto write = [&](std::vector<Candidate> candidates) {
        const std::lock_guard lock(writing);
        hooks.write(std::move(candidates));
      };
      const auto progress = [&](BlockReport block) {
        const std::lock_guard lock(reporting);
        shares[index] = block.share_done;
        block.share_done = std::reduce(shares.begin(), shares.end()) / count;
        block.data_s /= count;
        block.busy_s /= count;
        if (hooks.progress) hooks.progress(block);
      };
      outcomes[index] = parts_[index].graph->run(supply, {write, progress, stop.get_token(), hooks.activity});
    });
  }
  threads.join();
  Outcome sum;
  for (const Outcome& outcome : outcomes) add_outcome(sum, outcome);
  return sum;
}

}  // namespace beamsift
