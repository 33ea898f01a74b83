#include "tests/support/array.hpp"

#include <complex>

namespace beamsift::test {
namespace {

Pattern difference(const Frame& with, const Frame& without) {
  Pattern pattern(with.samples.size());
  std::ranges::transform(with.samples, without.samples, pattern.begin(), std::minus{});
  return pattern;
}

Frame noise_frame(const Header& header, std::uint64_t seed) {
  return suits_drift_search(header) ? Frame(Scene{header, seed}) : pulse_frame({header, seed});
}

Found search_either(const std::vector<Source*>& beams, const BeamSettings& settings,
                    const BufferSettings& buffer, Backend& on) {
  if (suits_drift_search(beams.front()->header()))
    return search(beams, {.drift = {.max_rate_hz_s = 2}, .beams = settings, .buffer = buffer, .on = &on});
  return search_pulses(beams, {.pulse = {.dm_max = 300}, .beams = settings, .buffer = buffer, .on = &on});
}

}  // namespace

Pattern pattern_of(const Scene& scene) {
  return difference(Frame(scene), noise_frame(scene.header, scene.seed));
}
Pattern pattern_of(const PulseScene& scene) {
  return difference(pulse_frame(scene), noise_frame(scene.header, scene.seed));
}

Pattern noise_pattern(const Header& header, std::uint64_t seed) {
  Pattern pattern = noise_frame(header, seed).samples;
  for (float& sample : pattern) --sample;
  return pattern;
}

BeamArray::BeamArray(const Header& shape, Index beams, std::uint64_t seed)
    : header(shape), seed_(seed << 16) {
  constexpr double kSpacingDeg = 0.1;
  std::vector<std::complex<double>> grid;
  for (double a = -20; a <= 20; ++a) {
    for (double b = -20; b <= 20; ++b) grid.push_back(kSpacingDeg * (a + std::polar(1.0, M_PI / 3) * b));
  }
  std::ranges::stable_sort(grid, {}, [](auto place) { return std::llround(1e3 * std::abs(place)); });
  for (Index beam = 0; beam < beams; ++beam) {
    frames.push_back(noise_frame(header, seed_ + beam));
    positions_.push_back({grid[beam].real(), grid[beam].imag()});
  }
}

void BeamArray::draw(Index beam, const std::vector<Tone>& tones) {
  frames[beam] = Frame(Scene{.header = header, .seed = seed_ + beam, .tones = tones});
}

void BeamArray::draw(Index beam, const std::vector<DispersedPulse>& pulses) {
  frames[beam] = pulse_frame({header, seed_ + beam, pulses});
}

void BeamArray::add(Index beam, const Pattern& pattern, double gain) {
  std::vector<float>& samples = frames[beam].samples;
  for (std::size_t i = 0; i < samples.size(); ++i) samples[i] += static_cast<float>(gain) * pattern[i];
}

void BeamArray::add_to_all(const Pattern& pattern, double gain, double spread, Random& random) {
  for (Index beam = 0; beam < size(); ++beam) add(beam, pattern, gain * std::exp(spread * random.normal()));
}

void BeamArray::correlate_neighbours() {
  constexpr double kShare = 0.12;
  const BeamField field(size(), mapped());
  const std::vector<Frame> own = frames;
  for (Index beam = 0; beam < size(); ++beam) {
    double count = 0;
    for (Index other = 0; other < size(); ++other) {
      if (other == beam || !field.neighbours(beam, other)) continue;
      add(beam, own[other].samples, kShare);
      ++count;
    }
    for (float& sample : frames[beam].samples)
      sample = static_cast<float>(1 + (sample - 1 - kShare * count) / std::sqrt(1 + kShare * kShare * count));
  }
}

void BeamArray::subtract_mean() {
  Pattern sum(frames.front().samples.size(), -static_cast<float>(size()));
  for (const Frame& frame : frames) std::ranges::transform(sum, frame.samples, sum.begin(), std::plus{});
  for (Index beam = 0; beam < size(); ++beam) add(beam, sum, -1 / static_cast<double>(size()));
}

std::vector<Index> BeamArray::triangle(Index beam) const {
  const BeamField field(size(), mapped());
  std::vector<Index> beams{beam};
  for (Index other = 0; other < size() && beams.size() < 3; ++other) {
    if (std::ranges::all_of(beams, [&](Index old) { return old != other && field.neighbours(old, other); }))
      beams.push_back(other);
  }
  return beams;
}

Found BeamArray::search(const BeamSettings& settings, const BufferSettings& buffer, Backend& on) {
  std::vector<Source*> sources(frames.size());
  std::ranges::transform(frames, sources.begin(), [](Frame& frame) { return &frame; });
  return search_either(sources, settings, buffer, on);
}

Found BeamArray::search_alone(Index beam) { return search_either({&frames[beam]}, {}, {}, backend()); }

}  // namespace beamsift::test
