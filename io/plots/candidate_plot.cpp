#include "io/plots/plots.hpp"
#include "io/products/candidate_samples.hpp"
#include "io/products/kind_products.hpp"
#include "pipeline/core/errors.hpp"
#include "pipeline/core/masks.hpp"

namespace beamsift::io {
namespace {

void blank_masked(Excerpt& excerpt, const LoggedObservation& observation) {
  const Header& whole = observation.header;
  const Index first = std::llround(whole.channel_at(excerpt.header.first_channel_mhz));
  for (const Range& masked : masked_channels(whole, observation.settings.masks)) {
    const Range columns = whole.reordered(masked).shifted(-first).within({0, excerpt.header.channels});
    for (Index row = 0; row < excerpt.header.spectra && !columns.empty(); ++row)
      std::fill_n(excerpt.row(row) + columns.begin, columns.size(), NAN);
  }
}

}  // namespace

std::string plot_candidate(const std::filesystem::path& directory, const LoggedObservation& observation,
                           const Candidate& line) {
  const auto plot = products_of(*line.kind).plot;
  if (plot == nullptr) throw InputError("its kind of search has no plot");
  const auto source = open_samples(directory, observation, line).source;
  Excerpt excerpt(*source, line.kind->cutout_region(line, source->header(), observation.settings));
  if (excerpt.samples.empty()) throw InputError("none of its samples could be read");
  blank_masked(excerpt, observation);
  return plot(observation, line, excerpt);
}

}  // namespace beamsift::io
