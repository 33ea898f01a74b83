#pragma once

#include <cstdint>
#include <vector>

#include "pipeline/core/settings.hpp"
#include "pipeline/core/source.hpp"
#include "pipeline/pulse/signal/profile.hpp"

namespace beamsift {

// Chi-squared noise of the header's degrees of freedom, with pulses added. Samples are float32, or uint8
// with a mean of 100 and a deviation of 8.
struct PulseScene {
  Header header;
  std::uint64_t seed = 1;
  std::vector<DispersedPulse> pulses;
};

// The 8-bit bands of the two standard workloads.
Header meerkat_pulse_header(double duration_s);
Header parkes_pulse_header(double duration_s);

struct PulsePopulation {
  Index count = 0;
  double snr = 20;
  double dm_min = 30;
  double dm_max = 1000;
  double min_width_s = 0.3e-3;
  double max_width_s = 50e-3;
};

// Uniform in DM and in the logarithm of width. They are spread through the time and lie wholly inside
// it; DMs stop where a delay takes half of it.
std::vector<DispersedPulse> random_pulses(const Header& header, const PulsePopulation& population,
                                          std::uint64_t seed);
// Undispersed, of S/N 50, and 1 to 8 spectra wide.
std::vector<DispersedPulse> random_impulses(const Header& header, Index count, std::uint64_t seed);

// Any region can be read in any order, and always holds the same samples.
class PulseSource : public Source {
 public:
  explicit PulseSource(PulseScene scene);

  const Header& header() const override { return scene_.header; }
  std::vector<Gap> read(Region region, Rows out, ThreadPool& pool) override;

 private:
  struct Noise;

  // `to_sample` takes deviations from the mean, and `noise` has its results for noise alone.
  template <class Sample, class Convert>
  void draw(Region region, Rows out, const std::vector<Sample>& noise, const Convert& to_sample) const;

  PulseScene scene_;
  Dispersion dispersion_;
  const Noise* noise_;
  std::vector<double> fluences_;  // each pulse's, per channel
};

}  // namespace beamsift
