#include "pipeline/drift/cadence/raw_noise.hpp"

#include "pipeline/drift/calibration/steady_levels.hpp"

namespace beamsift {
namespace {

// The noise along a track is measured in so many spectra, and this many channels on either side. That gives
// it to about 5%.
constexpr Index kRawRows = 8;
constexpr Index kRawChannels = 64;

// From the steps between neighbouring channels, so that neither the bandpass nor a tone counts.
double noise_of(const Header& header, const std::byte* samples, Index count) {
  std::vector<double> values;
  with_sample_type(header.sample_type, [&](auto zero) {
    const auto* first = reinterpret_cast<const decltype(zero)*>(samples);
    std::copy_if(first, first + count, std::back_inserter(values),
                 [](double value) { return std::isfinite(value); });
  });
  return scatter_of(values);
}

double read_noise(Source& source, Index spectrum, Range channels, ThreadPool& pool) {
  const Header& header = source.header();
  const Region region{{spectrum, spectrum + 1}, channels.within({0, header.channels})};
  if (region.channels.empty() || spectrum >= header.spectra) return 0;
  std::vector<std::byte> samples(region.channels.size() * sample_bytes(header.sample_type));
  if (!source.read(region, {samples.data(), std::ssize(samples)}, pool).empty()) return 0;
  return noise_of(header, samples.data(), region.channels.size());
}

// The median of measure(0) to measure(count - 1), without those that are 0.
template <class Measure>
double median_noise(Index count, const Measure& measure) {
  std::vector<double> noises;
  for (Index i = 0; i < count; ++i) {
    if (const double noise = measure(i); noise > 0) noises.push_back(noise);
  }
  return median_of(std::move(noises));
}

// measure(row, channels) gives the noise in those of the input's channels.
template <class Measure>
double median_along(const Header& header, const Track& track, Index spectra, const Measure& measure) {
  const Index rows = std::min(kRawRows, spectra);
  return median_noise(rows, [&](Index i) {
    const Index row = (2 * i + 1) * spectra / (2 * rows);
    const Index centre =
        std::llround(header.reordered(track.at(static_cast<double>(2 * row - spectra + 1) / 2)));
    return measure(row, Range{centre, centre + 1}.widened(kRawChannels));
  });
}

}  // namespace

double noise_along(const Header& header, const Track& track, Rows samples, Index spectra, Range held) {
  return median_along(header, track, spectra, [&](Index row, Range channels) {
    const Range columns = channels.within(held).shifted(-held.begin);
    return columns.empty() ? 0
                           : noise_of(header, samples[row] + columns.begin * sample_bytes(header.sample_type),
                                      columns.size());
  });
}

double noise_along(Source& source, const Track& track, Range window, ThreadPool& pool) {
  return median_along(source.header(), track, window.size(), [&](Index row, Range channels) {
    return read_noise(source, window.begin + row, channels, pool);
  });
}

double typical_noise(Source& source, ThreadPool& pool) {
  // A prime, so that the places do not all fall on the same part of their coarse channels.
  constexpr Index kPlaces = 23;
  const Header& header = source.header();
  return median_noise(kPlaces, [&](Index i) {
    const Index centre = (2 * i + 1) * header.channels / (2 * kPlaces);
    return read_noise(source, i * header.spectra / kPlaces,
                      Range{centre, centre + 1}.widened(4 * kRawChannels), pool);
  });
}

}  // namespace beamsift
