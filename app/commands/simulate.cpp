#include "app/commands/simulate.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include "app/machine.hpp"
#include "app/terminal.hpp"
#include "io/file.hpp"
#include "io/formats/sigproc_writer.hpp"

namespace beamsift::app {

Header shaped(Header header, const SimulateOptions& options) {
  header.source = options.source;
  header.spectra = options.spectra.value_or(header.spectra);
  header.channels = options.channels.value_or(header.channels);
  header.spectrum_s = options.spectrum_s.value_or(header.spectrum_s);
  header.first_channel_mhz = options.first_channel_mhz.value_or(header.first_channel_mhz);
  if (options.channel_hz) header.channel_step_mhz = -*options.channel_hz * 1e-6;
  if (options.ascending) header.channel_step_mhz = -header.channel_step_mhz;
  header.coarse_size = options.coarse_size;
  return header;
}

int simulate(const SimulateOptions& options) {
  ThreadPool pool(thread_count(0));
  for (Index beam = 0; beam < std::ssize(options.files); ++beam) {
    const std::filesystem::path& file = options.files[beam];
    const Simulation simulation =
        options.for_pulses ? simulate_pulses(options, beam) : simulate_tones(options, beam);
    io::write_sigproc(file, *simulation.source, pool);
    const io::Json truth{{"schema", 1},
                         {"beam", beam},
                         {"header", io::header_record(simulation.source->header())},
                         {"signals", simulation.signals}};
    io::File(file.string() + ".truth.json", O_WRONLY | O_CREAT | O_TRUNC).write(io::to_line(truth));
    for (const std::string& line : simulation.summary)
      print(fmt::format("{}: {}\n", printable(file.string()), line));
  }
  return kDone;
}

}  // namespace beamsift::app
