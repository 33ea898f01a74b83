#include <spdlog/spdlog.h>

#include "app/commands/commands.hpp"
#include "app/commands/terminal.hpp"
#include "app/service/servable.hpp"
#include "io/logs/records.hpp"
#include "io/voltage/open_voltages.hpp"
#include "io/watched_folder.hpp"
#include "library/inputs.hpp"
#include "library/machine.hpp"
#include "pipeline/core/errors.hpp"
#include "pipeline/graph/search.hpp"
#include "pipeline/voltage/memory.hpp"

namespace beamsift::app {
namespace {

// A plan depends on the shape of the data, so this prints one for each file that waits in the folder.
void print_plans(const std::filesystem::path& folder, const config::Config& config,
                 const BackendLimits& limits) {
  if (!std::filesystem::is_directory(folder)) return;
  for (const std::filesystem::path& file : io::WatchedFolder(folder, 0).list()) {
    if (io::names_recipe(file)) continue;
    const Inputs inputs({file}, config.search.samples);
    try {
      if (inputs.empty()) {
        spdlog::warn("{}", inputs.errors().front());
        continue;
      }
      const auto plan =
          plan_search(inputs.joint_header(), inputs.observation(config.search).field(), config.search);
      const MemoryPlan memory =
          inputs.voltages() != nullptr
              ? BeamformerPlanner(*inputs.voltages()->forming).plan_memory(*plan, limits, config.buffer)
              : plan->plan_memory(limits, config.buffer, {});
      for (const std::string& line : describe(*plan, memory))
        print(fmt::format("  {}: {}\n", printable(file.filename().string()), line));
    } catch (const InputError& error) {
      spdlog::warn("{}: {}", file.string(), error.what());
    }
  }
}

}  // namespace

int check(const config::Config& config) {
  require_servable(config);
  const Machine machine(config);
  const BackendLimits limits = machine.backend->limits();
  const auto spead_plans = describe_spead_inputs(config.inputs, config.search, config.buffer, limits);
  const MemoryBudget budget = memory_budget(limits, config.buffer);
  print(fmt::format(
      "back end: {} ({})\nsettings: {}logs: {}\nmemory: at most {} MiB on the host and {} MiB on the GPU, "
      "and {} MiB for streams\n",
      machine.backend->name(), machine.backend->device(), io::to_line(io::settings_record(config.search)),
      printable(config.output.string()), budget.host_bytes / kMebibyte, budget.device_bytes / kMebibyte,
      budget.stream_bytes / kMebibyte));
  if (config.injection)
    print(fmt::format("injection: {}\n", injection_text(*config.injection, config.search)));
  // This output gets pasted into tickets, and a trigger's arguments or a broker's address may hold a
  // password.
  for (const TriggerSettings& trigger : config.products.triggers) {
    print(fmt::format("trigger: {}, with {} argument(s)\n", printable(trigger.command.front()),
                      trigger.command.size() - 1));
  }
  if (config.nats)
    print(fmt::format("nats: stream {}, from beam {}\n", config.nats->stream, config.nats->first_beam));
  if (config.http) print(fmt::format("http: {}\n", printable(config.http->text())));
  for (std::size_t i = 0; i < config.inputs.size(); ++i) {
    if (const auto* watch = std::get_if<WatchSettings>(&config.inputs[i])) {
      print(fmt::format("watch: {}\n", printable(watch->directory.string())));
      print_plans(watch->directory, config, limits);
    } else if (const auto* pipe = std::get_if<PipeSettings>(&config.inputs[i])) {
      print(pipe->listen ? fmt::format("tcp: {}\n", printable(pipe->listen->text())) : "stdin\n");
    } else {
      for (const Address& address : std::get<SpeadSettings>(config.inputs[i]).listen)
        print(fmt::format("spead: {}\n", printable(address.text())));
    }
    for (const std::string& line : spead_plans[i]) print(fmt::format("  {}\n", line));
  }
  return kDone;
}

}  // namespace beamsift::app
