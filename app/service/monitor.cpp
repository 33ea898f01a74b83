#include "app/service/monitor.hpp"

#include <fmt/core.h>
#include <systemd/sd-daemon.h>

#include "io/logs/records.hpp"
#include "pipeline/core/text.hpp"

namespace beamsift::app {
namespace {

// The time in which a weight in the recent sums falls by a factor e. It is a judgement: a shorter time would
// follow changes sooner, and give noisier rates.
constexpr double kRecentS = 60;

double ratio(double part, double whole) { return whole > 0 ? part / whole : 0; }

}  // namespace

Monitor::Input::Recent& Monitor::Input::Recent::age() {
  const Instant before = std::exchange(as_of, time_now());
  const double weight = std::exp(-seconds_between(before, as_of) / kRecentS);
  for (double* sum : {&data_s, &busy_s, &samples, &flagged, &candidates}) *sum *= weight;
  return *this;
}

Monitor::Task::Task(Input& input, std::string label, const io::Feed* feed)
    : input_(input), label_(std::move(label)), feed_(feed) {
  const std::lock_guard lock(monitor_.mutex_);
  monitor_.tasks_.push_back(this);
  if (!label_.empty()) monitor_.announce_locked();
}

Monitor::Task::~Task() {
  const std::lock_guard lock(monitor_.mutex_);
  monitor_.tasks_.remove(this);
  if (!label_.empty()) monitor_.announce_locked();
}

Job Monitor::Task::watch(Job job) const {
  job.activity = activity_;
  job.show = [this, show = job.show](const Candidate& candidate, bool news) {
    show(candidate, news);
    if (!news) return;
    const std::lock_guard lock(monitor_.mutex_);
    io::Json& count = input_.verdicts.at(candidate.verdict_name());
    count = count.get<Index>() + 1;
    ++input_.recent.age().candidates;
  };
  job.progress = [this](const BlockReport& block) {
    const std::lock_guard lock(monitor_.mutex_);
    input_.searched_s += block.data_s;
    input_.latency_s = block.latency_s;
    input_.times += block.times;
    Input::Recent& recent = input_.recent.age();
    recent.data_s += block.data_s;
    recent.busy_s += block.busy_s;
    recent.samples += static_cast<double>(block.samples.all);
    recent.flagged += static_cast<double>(block.samples.flagged);
  };
  job.settled = [this](const Settlement& settled) {
    const std::lock_guard lock(monitor_.mutex_);
    input_.injections.add(settled);
    monitor_.injections_.add(settled);
  };
  job.ended = [this, ended = job.ended](io::Status status) {
    ended(status);
    const std::lock_guard lock(monitor_.mutex_);
    ++input_.observations.at(static_cast<std::size_t>(status));
  };
  return job;
}

Monitor::Input& Monitor::add_input(std::string name) {
  const std::lock_guard lock(mutex_);
  return inputs_.emplace_back(Input{*this, std::move(name)});
}

void Monitor::add_probe(const std::string& part, Probe probe) {
  probes_.emplace_back(part.empty() ? part : part + ": ", std::move(probe));
}

std::vector<std::string> Monitor::faults() const {
  std::vector<std::string> all;
  for (const auto& [prefix, probe] : probes_) {
    if (const std::optional<std::string> fault = probe()) all.push_back(prefix + *fault);
  }
  return all;
}

Instant Monitor::last_well() const {
  const std::lock_guard lock(mutex_);
  Instant earliest = time_now();
  for (const Task* task : tasks_) earliest = std::min(earliest, task->activity().last_well());
  return earliest;
}

void Monitor::announce() const {
  const std::lock_guard lock(mutex_);
  announce_locked();
}

void Monitor::announce_locked() const {
  const auto searches = [](const Task* task) { return !task->label_.empty(); };
  const auto count = std::ranges::count_if(tasks_, searches);
  std::string text = "waiting for data";
  if (count > 0) text = "searching " + (*std::ranges::find_if(tasks_, searches))->label_;
  if (count > 1) text += fmt::format(", and {} other(s)", count - 1);
  // Without printable(), a line break in a file's name would start another assignment.
  sd_notify(0, ("STATUS=" + printable(text)).c_str());
}

io::Json Monitor::inputs_status() const {
  const std::lock_guard lock(mutex_);
  io::Json all = io::Json::array();
  for (const Input& input : inputs_) {
    io::Json searching = io::Json::array();
    Index blocks = 0;
    Index unwritten = 0;
    double backlog_s = 0;
    for (const Task* task : tasks_) {
      if (&task->input_ != &input) continue;
      if (!task->label_.empty()) searching.push_back(task->label_);
      blocks += task->activity().blocks;
      unwritten += task->activity().candidates;
      backlog_s += task->feed_ != nullptr ? task->feed_->backlog_s() : 0;
    }
    io::Json observations;
    for (std::size_t i = 0; i < io::kStatusNames.size(); ++i)
      observations[io::kStatusNames[i]] = input.observations[i];
    Input::Recent recent = input.recent;
    recent.age();
    all.push_back({{"input", input.name},
                   {"searching", searching},
                   {"observations", observations},
                   {"candidates", input.verdicts},
                   {"candidates_per_s", recent.candidates / kRecentS},
                   {"searched_s", input.searched_s},
                   {"real_time_factor", ratio(input.recent.data_s, input.recent.busy_s)},
                   {"flagged_fraction", ratio(input.recent.flagged, input.recent.samples)},
                   {"latency_s", input.latency_s},
                   {"backlog_s", backlog_s},
                   {"queues", {{"blocks", blocks}, {"lines", unwritten}}},
                   {"stage_s", io::stages_record(input.times, 1)}});
    all.back().update(io::tally_record(input.injections.total));
    if (input.traffic) all.back().update(input.traffic());
  }
  return all;
}

io::Json Monitor::completeness() const {
  const std::lock_guard lock(mutex_);
  io::Json all = io::completeness_record(injections_);
  io::Json& each = all["inputs"] = io::Json::array();
  for (const Input& input : inputs_) {
    each.push_back({{"input", input.name}});
    each.back().update(io::completeness_record(input.injections));
  }
  return all;
}

}  // namespace beamsift::app
