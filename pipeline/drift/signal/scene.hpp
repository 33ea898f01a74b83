#pragma once

#include <cstdint>
#include <vector>

#include "pipeline/core/source.hpp"
#include "pipeline/injection/simulated_header.hpp"

namespace beamsift {

struct Tone {
  double frequency_mhz = 0;  // in the middle of the first spectrum
  double drift_hz_s = 0;
  double snr = 0;  // of the matched filter over the whole observation
  double width_hz = 0;
};

// One sample raised by `sigmas`.
struct Impulse {
  Index spectrum = 0;
  Index channel = 0;
  double sigmas = 0;
};

// Chi-squared noise of the header's degrees of freedom, with signals added. The header's
// coarse_size, or else the whole band, is the unit that the roll-off and the DC spike repeat in.
struct Scene {
  Header header;
  std::uint64_t seed = 1;
  double rolloff = 0;  // the share of each edge over which the gain falls to a quarter
  bool dc_spike = false;
  std::vector<Tone> tones;
  std::vector<Impulse> impulses;
};

// `count` tones that stay inside `channels`, at uniform positions and drifts.
std::vector<Tone> random_tones(const Header& header, Range channels, Index count, double max_drift_hz_s,
                               double snr, std::uint64_t seed);

// Any region can be read in any order, and always holds the same float32 samples.
class SceneSource : public Source {
 public:
  explicit SceneSource(Scene scene);

  const Header& header() const override { return scene_.header; }
  std::vector<Gap> read(Region region, Rows out, ThreadPool& pool) override;

 private:
  void draw(Index spectrum, Range channels, float* out) const;

  Scene scene_;
  std::vector<double> powers_;  // each tone's per spectrum, in sigmas of one sample
};

}  // namespace beamsift
