#include "app/commands/simulate.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <fstream>

#include "app/commands/terminal.hpp"
#include "io/file.hpp"
#include "io/formats/sigproc_header.hpp"
#include "io/formats/sigproc_writer.hpp"
#include "library/machine.hpp"
#include "pipeline/core/errors.hpp"

namespace beamsift::app {
namespace {

// Whether the file's header has simulate's default source name, or is the header that the truth file
// describes. A truth file alone proves nothing, because a real recording may have taken the name afterwards.
bool was_simulated(const std::filesystem::path& file, const std::filesystem::path& truth_file) try {
  std::ifstream in(file, std::ios::binary);
  const Header header = io::parse_sigproc_header(in).header;
  if (header.source == SimulateOptions{}.source) return true;
  const io::Json found = io::header_record(header);
  const io::Json described = io::Json::parse(std::ifstream(truth_file)).at("header");
  return std::ranges::all_of(std::array{"source", "tstart", "tsamp", "fch1", "foff", "nchans", "nbits"},
                             [&](const char* key) { return found.at(key) == described.at(key); });
} catch (const InputError&) {
  return false;
} catch (const io::Json::exception&) {
  return false;
}

// Throws UsageError if writing `name` would destroy a file that simulate did not write. Other commands take
// their input files in the same place on the command line, and a slip must not cost a recording.
void require_replaceable(const std::string& name) {
  // The file is written as NAME.part and then renamed. Recorders use that suffix too.
  for (const std::string& file : {name, name + ".part"}) {
    if (!std::filesystem::exists(file)) continue;
    if (std::filesystem::is_regular_file(file) &&
        (std::filesystem::is_empty(file) || was_simulated(file, name + ".truth.json")))
      continue;
    throw UsageError(file + ": it exists, and simulate did not write it; choose another name, or remove it");
  }
}

}  // namespace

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

int simulate(const Paths& files, const SimulateOptions& options) {
  for (const std::filesystem::path& file : files) require_replaceable(file);
  ThreadPool pool(thread_count(0));
  for (Index beam = 0; beam < std::ssize(files); ++beam) {
    const std::filesystem::path& file = files[beam];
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
