#pragma once

// Simulated noise that enters all beams, as from a transmitter in the sidelobes. It fills the band and never
// pauses, so no cleaning can remove it, and the canceller has work in every patch.

#include <cstdint>
#include <memory>
#include <vector>

#include "pipeline/core/source.hpp"

namespace beamsift {

// Gaussian noise of unit deviation. Each spectrum is a run of one long list, from a random place, since
// drawing every sample afresh for every beam would be slow. Any thread may read it.
class SharedNoise {
 public:
  SharedNoise(Index channels, std::uint64_t seed);

  // One value for each channel.
  const float* spectrum(Index number) const;

 private:
  std::uint64_t seed_;
  std::vector<float> values_;
};

// Adds `counts` times the noise to a beam of uint8 samples, which saturate. The noise must have the beam's
// channels.
std::unique_ptr<Source> with_shared_noise(std::unique_ptr<Source> beam,
                                          std::shared_ptr<const SharedNoise> noise, float counts);

}  // namespace beamsift
