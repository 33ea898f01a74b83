#pragma once

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <functional>

#include "app/commands/commands.hpp"
#include "pipeline/core/errors.hpp"

namespace beamsift::app {

// Unlike CLI::Range, this also refuses "nan".
CLI::Validator within(Bounds bounds);
// A part that is not a number gives NaN.
std::vector<double> numbers(const std::string& text, char separator);

// None for "all". Throws UsageError.
std::vector<int> cards_in(const std::string& text);

// The flags that stand for settings. They are applied over the configuration file.
class Flags {
 public:
  CLI::Option* add_config(CLI::App& command) {
    return command.add_option("--config", file_, "Settings in YAML; flags override them")->type_name("FILE");
  }

  template <class Value>
  CLI::Option* add(CLI::App& command, const std::string& name, const std::string& help,
                   const std::function<void(config::Config&, const Value&)>& apply) {
    return command.add_option_function<Value>(
        name,
        [this, apply](const Value& value) {
          changes_.emplace_back([apply, value](config::Config& config) { apply(config, value); });
        },
        help);
  }

  CLI::Option* add_switch(CLI::App& command, const std::string& name, const std::string& help,
                          void (*apply)(config::Config&)) {
    return command.add_flag_callback(
        name, [this, apply] { changes_.emplace_back(apply); }, help);
  }

  void add_output(CLI::App& command) {
    add<std::string>(command, "--out", "Folder for the logs (default beamsift-out)",
                     [](config::Config& config, const std::string& folder) {
                       config.output = config::expand_home(folder);
                     })
        ->type_name("DIR");
  }

  void add_machine(CLI::App& command) {
    add<std::string>(
        command, "--backend", "auto takes the GPU if there is one; gpu never falls back",
        [](config::Config& config, const std::string& name) {
          using Choice = config::BackendChoice;
          config.backend = name == "gpu" ? Choice::gpu : name == "cpu" ? Choice::cpu : Choice::automatic;
        })
        ->check(CLI::IsMember({"auto", "gpu", "cpu"}));
    add<std::string>(command, "--gpus", "The cards to use, counted from 0 (default 0)",
                     [](config::Config& config, const std::string& text) { config.gpus = cards_in(text); })
        ->type_name("all|N,N...");
    add<Index>(command, "--threads", "Worker threads (default: one per core)",
               [](config::Config& config, const Index& count) { config.threads = count; })
        ->check(within(config::kThreadBounds));
  }

  template <Mask::Unit Unit>
  void add_mask(CLI::App& command, const std::string& name, const std::string& help) {
    using Texts = std::vector<std::string>;
    add<Texts>(command, name, help,
               [](config::Config& config, const Texts& texts) {
                 for (const std::string& text : texts) {
                   const std::vector<double> ends = numbers(text, ':');
                   if (ends.size() != 2 || !config::kMaskBounds.hold(ends[0]) ||
                       !config::kMaskBounds.hold(ends[1])) {
                     throw UsageError(
                         fmt::format("the mask '{}' is not FROM:TO, with two numbers of 0 or more", text));
                   }
                   config.search.masks.push_back({Unit, ends[0], ends[1]});
                 }
               })
        ->allow_extra_args(false)
        ->type_name("FROM:TO");
  }

  config::Config load() const {
    config::Config config = file_.empty() ? config::Config{} : config::load(file_);
    for (const auto& change : changes_) change(config);
    return config;
  }

 private:
  std::string file_;
  std::vector<std::function<void(config::Config&)>> changes_;
};

void add_search_settings(CLI::App& command, Flags& flags);
// The flags that overrule a header.
void add_reading_settings(CLI::App& command, Flags& flags);

}  // namespace beamsift::app
