#pragma once

// The flags that the commands on an output folder share, and the commands that turn its candidates into
// results.

#include "app/commands/command_line/flags.hpp"
#include "app/commands/commands.hpp"

namespace beamsift::app {

// Adds a flag whose text goes to `read`, which may throw UsageError. The help shows the value as `form`.
CLI::Option* add_text(CLI::App& command, const std::string& name, std::string_view form,
                      const std::function<void(const std::string&)>& read, const std::string& help);
// Adds a flag that takes one value each time that it is given.
void add_repeatable(CLI::App& command, const char* name, const char* form, std::vector<std::string>& values,
                    const char* help);
void add_folder(CLI::App& command, std::filesystem::path& directory);
// Returns the group of the flags. If `of_observations`, it has only those that choose whole observations.
CLI::App& add_filters(CLI::App& command, CandidateFilter& filter, bool of_observations = false);
// --sort and --top.
void add_ranking(CLI::App& command, CandidatesOptions& options);
// --zoom and its like, none of which may be given with `excluded`.
void add_plot_view(CLI::App& command, io::PlotView& view, CLI::Option* excluded);

// `sources`, `summary`, `measure` and `label`, and the values that parsing gives their flags.
class ResultCommands {
 public:
  // Declares a command by its name, its help and what it does.
  using AddCommand = std::function<CLI::App&(const char*, const char*, std::function<int()>)>;

  // `config` is read only when a command runs, and this must live until then.
  void add_to(const AddCommand& add_command, Flags& flags, const config::Config& config);

 private:
  ResultOptions options_;
  std::string id_;
  std::string label_;
};

}  // namespace beamsift::app
