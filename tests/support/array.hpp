#pragma once

#include "tests/support/pulses.hpp"

namespace beamsift::test {

// Samples to add to a frame, in its units.
using Pattern = std::vector<float>;

// The signals of a scene, without its noise.
Pattern pattern_of(const Scene& scene);
Pattern pattern_of(const PulseScene& scene);
// Noise of the header's distribution, about zero.
Pattern noise_pattern(const Header& header, std::uint64_t seed);

// Simultaneous beams of noise on a hexagonal grid, nearest the middle first, for either search.
class BeamArray {
 public:
  BeamArray(const Header& shape, Index beams, std::uint64_t seed);
  // Draws a beam again, with signals of its own.
  void draw(Index beam, const std::vector<Tone>& tones);
  void draw(Index beam, const std::vector<DispersedPulse>& pulses);

  Index size() const { return std::ssize(frames); }
  void add(Index beam, const Pattern& pattern, double gain = 1);
  // With a gain for each beam, whose logarithm has this deviation.
  void add_to_all(const Pattern& pattern, double gain, double spread, Random& random);
  // Mixes noise, before anything has been added, so that neighbours correlate at about 0.25.
  void correlate_neighbours();
  void subtract_mean();
  // The beam and two neighbours that adjoin each other, where it has them.
  std::vector<Index> triangle(Index beam) const;

  BeamSettings mapped() const { return {.positions = positions_}; }
  // Pulses go to DM 300, and tones to 2 Hz/s.
  Found search(const BeamSettings& settings = {}, const BufferSettings& buffer = {}, Backend& on = backend());
  Found search_alone(Index beam);

  Header header;
  std::vector<Frame> frames;

 private:
  std::uint64_t seed_;
  std::vector<SkyPosition> positions_;
};

}  // namespace beamsift::test
