#pragma once

// The flags that stand for settings of the configuration file, and the checks that all flags share. Only this
// folder uses CLI11, which is slow to compile.

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <functional>

#include "config/config.hpp"
#include "pipeline/core/errors.hpp"

namespace beamsift::app {

// Accepts a number inside the bounds. Unlike CLI::Range, it also refuses "nan".
CLI::Validator within(Bounds bounds);
// Splits text such as "100:200" into numbers. A part that is not a number gives NaN.
std::vector<double> numbers(const std::string& text, char separator);

// Adds flags to commands, and remembers those that the user gave. It must outlive the parsing.
class Flags {
 public:
  // Each of these adds a group of flags to `command`.
  CLI::Option* add_config(CLI::App& command);
  CLI::Option* add_no_join(CLI::App& command);
  void add_output(CLI::App& command);
  // --backend, --gpus and --threads.
  void add_machine(CLI::App& command);
  // The flags that overrule a file's header.
  void add_reading(CLI::App& command) { add_tables(*command.add_option_group("To overrule a header"), true); }
  // The flags that say what to search for, and what to write.
  void add_search(CLI::App& command);
  void add_catalogue(CLI::App& command);
  void add_sefd(CLI::App& command);
  void add_allow_labels(CLI::App& command);

  // Reads the file of --config afresh, if there is one, and applies the other flags over it. Throws as
  // config::load() does, and also UsageError for a flag whose value makes no sense.
  config::Config load() const;
  // Returns what load() gave, with the test signals that `search` is asked to add, if any. Throws as load()
  // does.
  config::Config with_injection(config::Config config) const;

 private:
  using Config = config::Config;

  // Adds a flag whose value load() gives to `apply(config, value)`.
  template <class Value = std::string, class Apply>
  CLI::Option* add(CLI::App& command, const std::string& name, const std::string& help, Apply apply) {
    const auto remember = [this, apply](const Value& value) {
      changes_.emplace_back([apply, value](Config& config) { apply(config, value); });
    };
    return command.add_option_function<Value>(name, remember, help);
  }
  // Adds a flag for each row of the field tables that names one: in the sections `samples` and `header` if
  // `on_reading`, and otherwise in all the rest. Returns the flags that choose a kind of search.
  std::vector<CLI::Option*> add_tables(CLI::App& command, bool on_reading);
  void add_mask(CLI::App& command, const char* name, Mask::Unit unit, const char* help);

  std::string file_;
  std::optional<double> injections_per_hour_;
  std::vector<std::function<void(Config&)>> changes_;
};

}  // namespace beamsift::app
