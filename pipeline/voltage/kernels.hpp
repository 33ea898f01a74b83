#pragma once

// The loops that a back end supplies to the beamformer.

#include "pipeline/device/device_queue.hpp"
#include "pipeline/voltage/samples.hpp"

namespace beamsift {

// The GPU forms this many beams, from this many antennas, in one step. So it pads the weights to multiples of
// them.
constexpr int kBeamsAtOnce = 64;
constexpr int kAntennasAtOnce = 4;

// Consecutive FFTs of one coarse channel, for all antennas. They are whole spectra, or a part of one
// spectrum. Pointers are to the back end's memory, those of `steering` too.
struct VoltageBatch {
  Steering steering;
  int bits;
  int fft_size;  // a power of two, with at least 16 fine channels in each slice
  int spectra;
  int ffts_per_spectrum;
  const std::byte* packed;  // [antenna][FFT][time][polarisation][real, imaginary]
  Index antenna_bytes;      // from one antenna of `packed` to the next
  // [FFT]: the factor for its power. It is 0 for an FFT to leave out, whose voltages may be anything.
  const float* factors;
  float largest_gain;  // no calibration has a larger modulus; above 0
  Complex* fine;       // [FFT][polarisation][antenna][bin], with room for as many FFTs as prepare() was told
  Complex* weights;    // room for weights_per_fft() in each FFT; the back end chooses their form
  bool incoherent;     // whether the incoherent beam follows the coherent ones in `power`
  bool continues;      // whether to add to `power`, which has the earlier FFTs of this spectrum
  float* power;        // [spectrum][beam][fine channel]

  BEAMSIFT_KERNEL Index ffts() const { return Index{spectra} * ffts_per_spectrum; }
  // The series of voltages that are transformed at each time.
  BEAMSIFT_KERNEL int inputs() const { return steering.polarisations * steering.antennas; }
  BEAMSIFT_KERNEL int all_beams() const { return steering.beams + (incoherent ? 1 : 0); }
  BEAMSIFT_KERNEL Index weights_per_fft() const {
    return round_up(steering.beams, kBeamsAtOnce) * round_up(steering.antennas, kAntennasAtOnce) *
           steering.slices * steering.polarisations;
  }
};

// Copies some fine channels of formed spectra into the pages of the multibeam buffer.
struct BeamCopy {
  const float* power;  // [spectrum][beam][fine channel], from the first channel to copy
  int fft_size;
  int beams;
  int spectra;
  int channels;
  float* const* pages;  // [beam]
  Index first;          // the place in a page of the first sample
  Index pitch;          // the floats from one spectrum of a page to the next

  // Row `row` counts over [spectrum][beam].
  BEAMSIFT_KERNEL const float* source(Index row) const { return power + row * fft_size; }
  BEAMSIFT_KERNEL float* target(Index row) const { return pages[row % beams] + first + row / beams * pitch; }
};

// The producer calls prepare() once, and then the others in the order in which they are declared.
struct VoltageKernels : Kernels {
  using Kernels::Kernels;

  // Plans for up to `count` FFTs at once, counted over all inputs. On a GPU the FFT library may allocate as
  // much memory again as their results take. Throws InputError if that library cannot be loaded.
  virtual void prepare(int fft_size, Index count) = 0;
  // Unpacks the voltages, and writes their unwindowed, unnormalised forward FFTs to `fine`.
  virtual void channelise(const VoltageBatch& batch) = 0;
  // Writes each beam's power, summed over the polarisations and a spectrum's FFTs, each times its factor:
  //
  //   coherent:    | sum over antennas of conj(weight) * fine |^2
  //   incoherent:  sum over antennas of |calibration|^2 * |fine|^2
  virtual void form_beams(const VoltageBatch& batch) = 0;
  virtual void copy_beams(const BeamCopy& copy) = 0;
  // Waits for all the work on the queue.
  virtual void finish() = 0;
};

}  // namespace beamsift
