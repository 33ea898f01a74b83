#pragma once

// The plan by which voltages become beams. docs/voltages.md explains the method.
//
//   voltages -> FFT of each antenna -> weighted sum for each beam -> power, summed over `integrate` FFTs
//
// producer.hpp does that for all beams on a back end, straight into the multibeam buffer. host_beams.hpp does
// it for a few channels of one beam, for cut-outs and cadences. antennas.hpp judges candidates by their
// voltages.

#include <memory>
#include <span>

#include "pipeline/core/settings.hpp"
#include "pipeline/voltage/voltages.hpp"

namespace beamsift {

// The header of the filterbank that those settings make of the voltages, with the antennas' pointing. Throws
// InputError if they do not fill one spectrum.
Header formed_header(const VoltageHeader& voltages, const VoltageSettings& settings);

// The recipe for one antenna, whose one beam is its own power.
Recipe single_dish_recipe(const VoltageHeader& voltages);

// Everything that decides the samples of the beams. It is the same on every back end, and never changes, so
// threads may share it. FFTs count from the start of the recording, and spectrum s has `integrate` of them,
// from s * integrate on. Channels are in the recording's order.
class Beamforming {
 public:
  // `formed` is what formed_header() gave, perhaps overruled. Throws InputError, with the cause, if the
  // recipe is for other antennas, channels or times.
  Beamforming(std::shared_ptr<const VoltageSource> voltages, Header formed, Index ffts_per_spectrum,
              Recipe recipe);

  Index coherent_beams() const { return std::ssize(recipe_.beams); }
  // An array's last beam is the incoherent sum.
  bool has_incoherent() const { return header.antennas > 1; }
  Index beams() const { return coherent_beams() + (has_incoherent() ? 1 : 0); }
  Header beam_header(Index beam) const;
  // What will be formed, in a sentence for the user.
  std::string describe() const;

  // The steering of a coarse channel. Its `calibration` is in this object, and it has no delays yet.
  Steering steering(Index coarse) const;
  // The delays at the middle of each of those FFTs, for Steering::delays_ns.
  std::vector<double> delays_ns(Range ffts) const;
  // The factor for the power of each of those FFTs. It is 0 for one that lost any sample, since a hole would
  // spread a bright tone over the band. The others of its spectrum make up for it.
  std::vector<float> factors(Range ffts) const;

  // The gaps in a region, where spectra lost too many FFTs to be searched.
  std::vector<Gap> gaps_in(Region region) const;
  // Where spectra lost only a few, and are searched with the rest. Their reasons start with kInPart.
  std::vector<Gap> losses_in(Region region) const;
  // What an early end of the recording took, as Source::lost_end() gives it.
  std::vector<Gap> lost_end() const;
  // The gap that a failed VoltageSource::read() of those FFTs leaves.
  Gap unread(Index coarse, Range ffts) const;

  const std::shared_ptr<const VoltageSource> source;
  const VoltageHeader& recording = source->header();
  Header header;  // its `antennas` are those that the recipe gives any weight
  const Index fft_size = header.coarse_size;
  const Index integrate;

 private:
  void require_fitting_recipe() const;
  // Sets weights that are not numbers to 0, and returns whether each antenna has any other.
  std::vector<bool> clean_calibration();
  // Checks the delays of the antennas that are `used`, and sets the others' to 0. Returns the most by which
  // two antennas of one beam differ, in ns.
  double clean_delays(const std::vector<bool>& used);
  Index whole_ffts(Index spectrum) const;
  bool is_searched(Index spectrum) const;
  // The spectra among those that lost any FFT, each as a gap of those channels, if `searched` says so of
  // them.
  std::vector<Gap> damaged(Region region, bool searched, const std::string& reason) const;
  double unix_s(double spectra) const;

  Recipe recipe_;
  int slices_ = 1;
  std::vector<Range> lost_ffts_;  // in rising order
};

}  // namespace beamsift
