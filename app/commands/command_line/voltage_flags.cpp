#include "app/commands/command_line/voltage_flags.hpp"

namespace beamsift::app {

std::function<void(const Paths&)> add_voltage_flags(CLI::App& command, SimulateOptions& options) {
  const auto add = [&](const char* name, Index& value, const char* help, Bounds bounds) {
    return command.add_option(name, value, help)
        ->capture_default_str()
        ->check(within(bounds))
        ->group("Voltages, in NAME.raw");
  };
  const std::array own{
      add("--antennas", options.antennas, "Antennas; an array gets the recipe NAME.bfr5", {1, 4096}),
      add("--beams", options.beams, "Coherent beams in the recipe", {1, kMaxBeams - 1}),
      add("--bits", options.bits, "Of a real or an imaginary part", {4, 8})->check(CLI::IsMember({4, 8})),
      add("--fft-size", options.voltages.fft_size,
          "Fine channels per coarse channel, of which there are 4 by default", kFftSizeBounds),
      add("--integrate", options.voltages.integrate, "FFTs per spectrum", kIntegrateBounds),
      add("--antenna-tones", options.antenna_tones, "Random tones that only one antenna gets", {0, 1e6})};
  return [&command, &options, own](const Paths& files) {
    const auto names_raw = [](const std::filesystem::path& file) { return file.extension() == ".raw"; };
    if (std::ranges::none_of(files, names_raw)) {
      for (const CLI::Option* option : own) {
        if (option->count() > 0)
          throw UsageError(option->get_name() + " is for voltages, whose file must end in .raw");
      }
      return;
    }
    if (files.size() > 1) throw UsageError("one .raw file holds all the beams, so name only one file");
    if (options.for_pulses) throw UsageError("pulses cannot be simulated in voltages");
    for (const std::string name : {"--tsamp", "--coarse-size", "--rolloff", "--dc-spike", "--rfi-impulses"}) {
      if (command.count(name) > 0) throw UsageError(name + " is for filterbanks, and not for voltages");
    }
  };
}

}  // namespace beamsift::app
