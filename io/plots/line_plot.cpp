#include "io/plots/plots.hpp"
#include "io/products/line_samples.hpp"
#include "pipeline/data/errors.hpp"

namespace beamsift::io {

std::string plot_line(const std::filesystem::path& directory, const LoggedObservation& observation,
                      const LoggedLine& line) {
  const std::unique_ptr<Source> source = open_samples(directory, observation, line).source;
  const Excerpt excerpt(*source, cut_around(line, source->header(), observation.dispersion_constant));
  if (excerpt.samples.empty()) throw InputError("none of its samples could be read");
  return line.pulse() ? plot_pulse(observation, line, excerpt) : plot_tone(observation, line, excerpt);
}

}  // namespace beamsift::io
