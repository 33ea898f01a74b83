#include "app/commands/command_line/results.hpp"

#include "io/results/labels.hpp"
#include "io/results/listing.hpp"

namespace beamsift::app {

CLI::Option* add_text(CLI::App& command, const std::string& name, std::string_view form,
                      const std::function<void(const std::string&)>& read, const std::string& help) {
  return command.add_option_function(name, read, help)->type_name(std::string(form));
}

void add_repeatable(CLI::App& command, const char* name, const char* form, std::vector<std::string>& values,
                    const char* help) {
  command.add_option(name, values, help)->allow_extra_args(false)->type_name(form);
}

void add_folder(CLI::App& command, std::filesystem::path& directory) {
  command.add_option("DIR", directory, "An output folder of search or serve")->type_name("")->required();
}

CLI::App& add_filters(CLI::App& command, CandidateFilter& filter, bool of_observations) {
  CLI::App& group = *command.add_option_group("Filters");
  for (const CandidateFilter::Key& key : CandidateFilter::kKeys) {
    if (of_observations &&
        std::ranges::count(CandidateFilter::kObservationKeys, std::string_view(key.name)) == 0)
      continue;
    const auto read = [&filter, key](const std::string& text) {
      try {
        filter.set(key.name, text);
      } catch (const UsageError& error) {
        throw UsageError(fmt::format("--{}: {}", key.name, error.what()));
      }
    };
    add_text(group, fmt::format("--{}", key.name), key.form, read, key.help);
  }
  return group;
}

void add_ranking(CLI::App& command, CandidatesOptions& options) {
  command.add_option("--sort", options.sort, "List from the highest value of this field down")
      ->type_name("KEY");
  command.add_option("--top", options.top, "List only this many, by --sort or else by S/N")
      ->check(within({1, io::Ranking::kMostRanked}));
}

void add_plot_view(CLI::App& command, io::PlotView& view, CLI::Option* excluded) {
  for (const Field& field : io::fields_of(view)) {
    const auto read = [&view, name = field.name](const std::string& text) { io::set_view(view, name, text); };
    add_text(command, field.flag, *field.unit != '\0' ? field.unit : "FACTOR", read, field.help)
        ->excludes(excluded);
  }
}

void ResultCommands::add_to(const AddCommand& add_command, Flags& flags, const config::Config& config) {
  const auto add = [&](const char* name, const char* help, const std::function<int()>& action) -> CLI::App& {
    CLI::App& command = add_command(name, help, action);
    add_folder(command, options_.directory);
    return command;
  };
  CLI::App& of_sources = add("sources", "List the emitters that recur, with their periods",
                             [&] { return sources(config, options_); });
  of_sources.add_flag("--json", options_.as_json, "One line of JSON per source");
  flags.add_catalogue(of_sources);
  flags.add_config(of_sources);
  add_filters(of_sources, options_.filter);

  CLI::App& of_summary = add("summary", "Give the time on each target, the completeness and the limits",
                             [&] { return summary(config, options_); });
  of_summary.add_flag("--json", options_.as_json, "One line of JSON per target");
  flags.add_sefd(of_summary);
  flags.add_config(of_summary);
  add_filters(of_summary, options_.filter, true);

  CLI::App& of_measure = add("measure", "Measure bursts' scattering and structure, in DIR/bursts",
                             [&] { return measure(options_); });
  of_measure.add_option("ID", options_.ids, "Pulses")->required();
  of_measure.add_flag("--json", options_.as_json, "One line of JSON per burst");

  CLI::App& of_label = add("label", "Keep your judgement of a candidate beside the logs", [&] {
    io::add_label(options_.directory, id_, label_);
    return kDone;
  });
  of_label.add_option("ID", id_, "A candidate")->required();
  of_label.add_option("LABEL", label_, "Any short text, such as frb or rfi; none removes the label")
      ->required();
}

}  // namespace beamsift::app
