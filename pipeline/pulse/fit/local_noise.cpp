#include "pipeline/pulse/fit/local_noise.hpp"

#include "pipeline/pulse/fit/series.hpp"

namespace beamsift {

LocalNoise LocalNoise::read(const PulseTrack& track, SeriesReader& answers) {
  const SeriesRequest request = answers.upcoming();
  thread_local Series series;
  series.assign(answers.next());
  const Index centre = samples_in(track.time, request.level) - request.first;
  LocalNoise local;
  BoxNoise noise;
  for (Index octave = 0, width = 0; octave < 3; ++octave) {
    const Index narrower = std::exchange(width, width_in(track.width * (1 << octave) / 2, request.level));
    const Range pulse = Range{centre, centre}.widened(width_in(1.5 * track.width, request.level) + width / 2);
    if (width != narrower) noise = measure_noise(series, width, pulse);
    local.widths[octave] = static_cast<double>(width) * unit_of(request.level);
    // Red noise only grows with the width, though too few wide boxes may hide that.
    local.variances[octave] = std::max(noise.variance, octave > 0 ? local.variances[octave - 1] : 0);
    if (octave == 1) local.baseline = noise.baseline / std::sqrt(unit_of(request.level));
  }
  return local;
}

double LocalNoise::variance(double width) const {
  const std::size_t low = width < widths[1] ? 0 : 1;
  if (variances[low] == variances[low + 1] || widths[low] == widths[low + 1]) return variances[1];
  const double along = std::log(width / widths[low]) / std::log(widths[low + 1] / widths[low]);
  return variances[low] * std::pow(variances[low + 1] / variances[low], std::clamp(along, 0.0, 1.0));
}

}  // namespace beamsift
