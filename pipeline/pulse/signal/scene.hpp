#pragma once

// Simulated observations of noise and dispersed pulses, for `simulate`, the benchmarks and the tests.

#include <cstdint>
#include <memory>
#include <vector>

#include "pipeline/core/settings.hpp"
#include "pipeline/core/source.hpp"
#include "pipeline/pulse/signal/busy_site.hpp"
#include "pipeline/pulse/signal/profile.hpp"

namespace beamsift {

// Describes one beam: chi-squared noise with the header's degrees of freedom, and pulses added to it. The
// header's samples must be float32, which get a mean of 1, or uint8, which get a mean of 100 and a standard
// deviation of 8.
struct PulseScene {
  Header header;
  std::uint64_t seed = 1;
  std::vector<DispersedPulse> pulses;
  std::shared_ptr<const BusySite> site;  // made for the same header, or null
  float site_gain = 1;
};

// The headers of the standard workloads in docs/performance.md. All have 8-bit samples.
Header meerkat_pulse_header(double duration_s);
Header parkes_pulse_header(double duration_s);
Header chime_pulse_header(double duration_s);

// How many pulses to draw, and from what ranges.
struct PulsePopulation {
  Index count = 0;
  double snr = 20;
  double dm_min = 30;
  double dm_max = 1000;
  double min_width_s = 0.3e-3;
  double max_width_s = 50e-3;
};

// Draws pulses that fill the band, uniformly in DM and in the logarithm of width. Each has its own share of
// the observation's time, and lies inside the data. The DMs stop where the dispersion delay is half the
// observation.
std::vector<DispersedPulse> random_pulses(const Header& header, const PulsePopulation& population,
                                          std::uint64_t seed);
// Draws broadband interference in the same way: pulses of DM 0 and S/N 50, from 1 to 8 spectra wide.
std::vector<DispersedPulse> random_impulses(const Header& header, Index count, std::uint64_t seed);

// Computes a scene's samples as they are read. A sample depends only on the scene and on its position, so
// regions may be read in any order.
class PulseSource : public Source {
 public:
  explicit PulseSource(PulseScene scene);

  const Header& header() const override { return scene_.header; }
  std::vector<Gap> read(Region region, Rows out, ThreadPool& pool) override;

 protected:
  struct Noise;

  // Writes a region to `out`. `to_sample` converts standard deviations from the mean into a sample, and
  // `noise` holds what it gives for each quantile of the noise.
  template <class Sample, class Convert>
  void draw(Region region, Rows out, const std::vector<Sample>& noise, const Convert& to_sample) const;

  PulseScene scene_;
  Dispersion dispersion_;
  const Noise* noise_;
  std::vector<double> fluences_;  // [pulse]: the fluence in each channel that gives the pulse its S/N
};

// A source of 8-bit samples that is read as fast as memory is copied, for a benchmark that is too large to
// hold. Each spectrum is a run of one shared list of noise, from a random place. So samples repeat, but with
// no period. What the pulses add is worked out once. The scene must have no site, and a read must take the
// whole band.
class RepeatingPulseSource : public PulseSource {
 public:
  explicit RepeatingPulseSource(PulseScene scene);

  std::vector<Gap> read(Region region, Rows out, ThreadPool& pool) override;

 private:
  struct Change {
    std::uint16_t column;
    std::uint8_t counts;
  };

  Index first_noise(Index spectrum) const;

  std::vector<std::vector<Change>> changes_;  // [spectrum]
};

}  // namespace beamsift
