#pragma once

// Simulated voltages of an array, with the recipe for its beams. `beamsift simulate`, the benchmark and the
// tests share them.

#include <array>

#include "pipeline/core/settings.hpp"
#include "pipeline/drift/signal/scene.hpp"
#include "pipeline/voltage/voltages.hpp"

namespace beamsift {

// A pure tone, equal in both polarisations, and how it reaches the antennas.
struct ArrayTone {
  enum class From : std::uint8_t {
    beam,       // from that beam's direction; its S/N is that in the beam
    antenna,    // into that antenna alone; its S/N is that in any coherent beam
    elsewhere,  // into every antenna with a phase of its own; its S/N is that in an average beam
  };
  Tone tone;  // its width is ignored
  From from = From::beam;
  Index place = 0;  // the beam or the antenna; for `elsewhere`, any number, which chooses the phases
};

// Antennas that are scattered over a disc, each with a gain and a phase of its own, and beams on a square
// grid whose step is about two beam widths. The sky turns as the Earth does.
struct ArrayScene {
  VoltageHeader header;      // at 8 or 4 bits
  VoltageSettings settings;  // of the search that the tones' frequencies and S/N refer to
  Index beams = 1;
  std::uint64_t seed = 1;
  std::vector<ArrayTone> tones;
};

// The header of an ascending band from 1420 MHz, in two polarisations of 8 bits, that makes so many spectra
// with those settings.
VoltageHeader simulated_voltages(Index antennas, Index coarse_channels, double coarse_hz, Index spectra,
                                 const VoltageSettings& settings);

// Computes a scene's voltages as they are read. Any samples can be read in any order, and are always the
// same.
class ArraySource : public VoltageSource {
 public:
  explicit ArraySource(ArrayScene scene);

  const VoltageHeader& header() const override { return scene_.header; }
  bool read(Index channel, Range samples, Rows out, ThreadPool& pool) const override;
  // Its gains are the same in every channel. It has a row of delays for each second.
  Recipe recipe() const;

 private:
  // Samples are drawn in runs of this many, in which a tone's phase at each antenna is taken to be constant.
  // Changing it changes every scene.
  static constexpr Index kRun = 1024;
  // The real and the imaginary parts of a run.
  using Wave = std::array<std::array<float, kRun>, 2>;

  double delay_ns(Index beam, Index antenna, double time_s) const;
  double sky_hz(const Tone& tone, double time_s) const;
  double amplitude_of(const ArrayTone& tone) const;
  // A tone's voltage in a run of a coarse channel, with an amplitude of 1, or nothing if it is in another.
  std::optional<Wave> wave_of(const Tone& tone, Index channel, Index run) const;
  // The factor with which tone `index` reaches an antenna.
  Complex arrival(std::size_t index, Index antenna, double time_s) const;
  // Adds noise to one antenna's run, applies its gains, and packs the samples `wanted` of the run.
  void digitise(const Wave& signal, Index channel, Index antenna, Index run, Range wanted,
                std::byte* out) const;

  ArrayScene scene_;
  Header formed_;
  std::vector<std::array<double, 2>> places_;  // [antenna], east and north, in radii of the disc
  std::vector<Complex> gains_;                 // [polarisation][antenna]
  std::vector<double> amplitudes_;             // [tone], in deviations of the complex noise
  std::vector<float> normal_;                  // a table of Gaussian values of variance 1/2
};

}  // namespace beamsift
