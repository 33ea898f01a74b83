#include "python/core/search_task.hpp"

#include "app/commands/command_line/flags.hpp"
#include "app/output/searcher.hpp"
#include "library/content.hpp"

namespace beamsift::python {
namespace {

// Searches without an output folder, and returns the record.
io::Json search_alone(const app::Job& job, const Inputs& inputs, Machine& machine) {
  // The search would read the content itself, but could not be stopped meanwhile.
  io::Observation observation = inputs.observation(job.settings);
  read_content(inputs, observation, machine.pool, [&] {
    if (job.stop.stop_requested()) throw app::StoppedEarly();
  });
  observation.id = observation.content_id();
  const auto show = [&](std::span<const Candidate> found) {
    for (const Candidate& candidate : found) job.show(candidate, true);
  };
  return search(&inputs, job.settings, show, {job, &machine, nullptr, [&] { return observation; }});
}

}  // namespace

SearchTask::SearchTask(const std::vector<std::string>& flags, Paths files, std::optional<SampleArray> array)
    : files_(std::move(files)), array_(std::move(array)) {
  CLI::App command;
  app::Flags known;
  command.set_help_flag();
  CLI::Option* beams = command.add_flag_callback("--beams", [this] { grouping_ = Grouping::beams; });
  CLI::Option* join = command.add_flag_callback("--join", [this] { grouping_ = Grouping::consecutive; });
  known.add_no_join(command)->excludes(join->excludes(beams));
  known.add_reading(command);
  known.add_search(command);
  known.add_machine(command);
  known.add_config(command);
  try {
    command.parse(std::vector(flags.rbegin(), flags.rend()));
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  config_ = known.with_injection(known.load());
  logs_ = command.count("--out") > 0;
  if (!logs_ && command.count("--export") > 0) throw UsageError("export needs out, the folder to write to");

  std::packaged_task<Result(const std::stop_token&)> task(std::bind_front(&SearchTask::run, this));
  result_ = task.get_future();
  thread_ = std::jthread(std::move(task));
}

// The thread is joined at once. Python may keep the task until after a fork, and the child could not join it.
bool SearchTask::wait(double seconds) {
  if (result_.wait_for(std::chrono::duration<double>(seconds)) != std::future_status::ready) return false;
  if (thread_.joinable()) thread_.join();
  return true;
}

SearchTask::Result SearchTask::run(const std::stop_token& stop) {
  const SampleSettings& samples = config_.search.samples;
  const bool join_unasked = grouping_ == Grouping::separate && config_.join;
  const std::vector<Paths> groups = array_         ? std::vector<Paths>(1)
                                    : join_unasked ? continuing_runs(files_, samples)
                                                   : observations_in(files_, grouping_);
  std::optional<io::OutputFolder> output;
  if (logs_) output.emplace(config_.output);
  Machine machine(config_);
  std::optional<app::Searcher> searcher;
  if (output) searcher.emplace(*output, machine, config_.products);

  Result result;
  double done = 0;
  app::Job job{.settings = config_.search, .retry = true, .join = config_.join};
  job.stop = stop;
  job.progress = [&](const BlockReport& block) {
    share_done_ = (done + block.share_done) / static_cast<double>(groups.size());
  };
  job.show = [&](const Candidate& candidate, bool /*news*/) {
    result.candidates += io::to_line(io::candidate_record(candidate));
  };
  const auto search_one = [&](const Inputs& inputs) {
    result.records +=
        io::to_line(searcher ? output->index()->records_of(searcher->search(job, inputs).id).back()
                             : search_alone(job, inputs, machine));
  };
  try {
    for (auto group = groups.begin(); group != groups.end() && !stop.stop_requested(); ++group, ++done) {
      const Inputs inputs =
          array_ ? Inputs(sources_in(*array_, samples.header)) : Inputs(*group, samples, grouping_);
      if (searcher && join_unasked && group->size() > 1 &&
          searcher->recogniser.were_searched_apart(inputs, job.settings)) {
        for (const std::filesystem::path& file : *group) search_one({Paths{file}, samples});
      } else {
        search_one(inputs);
      }
    }
  } catch (const app::StoppedEarly&) {
    return result;
  }
  result.products_failed = searcher && searcher->products_failed();
  return result;
}

}  // namespace beamsift::python
