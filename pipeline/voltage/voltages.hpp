#pragma once

// The two inputs of the beamformer: the voltages of a dish or an array, and the recipe of the beams to form.

#include <optional>
#include <string>
#include <vector>

#include "pipeline/core/fields.hpp"
#include "pipeline/core/source.hpp"
#include "pipeline/voltage/samples.hpp"

namespace beamsift {

// What a recording of voltages says about itself. Every antenna has the same coarse channels, numbered from 0
// in the recording's order, and each is a series of complex samples.
struct VoltageHeader {
  // The bytes of one time in one coarse channel of one antenna, as [polarisation][real, imaginary].
  Index sample_bytes() const { return polarisations * 2 * bits / 8; }
  // Negative for a descending band.
  double coarse_mhz() const { return band_mhz / static_cast<double>(channels); }
  double channel_centre_mhz(Index channel) const {
    return centre_mhz + static_cast<double>(2 * channel - channels + 1) / 2 * coarse_mhz();
  }

  std::string source;  // the name and the position of what the antennas point at
  std::optional<double> ra_deg;
  std::optional<double> dec_deg;
  std::optional<Index> telescope_id;
  std::string obsid;     // the telescope's name for the observation, or empty
  double start_mjd = 0;  // of sample 0; 0 if it is not known
  double sample_s = 0;
  double centre_mhz = 0;
  double band_mhz = 0;  // negative for a descending band
  Index channels = 0;
  Index first_channel = 0;  // the recipe's number for channel 0
  Index antennas = 1;
  Index polarisations = 2;
  Index bits = 8;           // of a real or an imaginary part: 2, 4 or 8
  Index samples = 0;        // of each channel, the lost ones included
  std::vector<Range> lost;  // samples that no antenna or channel has, in rising order
  std::string early_end;    // why the recording ends before it should, or empty
};

// Voltages that can be read in any order, by several threads at once.
class VoltageSource {
 public:
  virtual ~VoltageSource() = default;

  virtual const VoltageHeader& header() const = 0;
  // Writes those samples of one coarse channel, still packed, to one row of `out` for each antenna. Lost
  // samples are left as they were. Returns false if the others could not all be read.
  virtual bool read(Index channel, Range samples, Rows out, ThreadPool& pool) const = 0;
};

// Which beams to form, and how. docs/voltages.md gives the formula.
struct Recipe {
  struct Beam {
    std::string name;
    std::optional<SkyPosition> position;
  };

  std::string obsid;  // of the observation that it was made for, or empty
  Index antennas = 0;
  Index polarisations = 0;
  Index channels = 0;
  std::vector<Beam> beams;
  std::vector<Complex> calibration;  // [channel][polarisation][antenna]
  std::vector<double> times_s;       // Unix time
  std::vector<double> delays_ns;     // [time][beam][antenna]
};

}  // namespace beamsift
