#pragma once

// The description of one beam's data, in the same form for every file format and stream, and the checks on
// it.

#include <array>
#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "pipeline/core/range.hpp"
#include "pipeline/core/sample_type.hpp"

namespace beamsift {

constexpr double kDaySeconds = 86400;
constexpr double kUnixEpochMjd = 40587;  // 1970 January 1
// Bounds on what a header or a setting may claim. They are judgements, meant to refuse nonsense early.
constexpr Index kMaxChannels = Index{1} << 32;
constexpr Index kMaxBeams = 4096;
// Stands for the number of spectra of a stream that has not ended.
constexpr Index kOpenEnded = Index{1} << 40;

// A value of a header that the user's settings replaced.
struct Overruled {
  const char* key;               // the value's key in the logged header; a string literal
  std::optional<double> stated;  // what the input said, if anything
};

// A place on the Earth: x, y and z in the International Terrestrial Reference Frame, in metres.
using Geocentric = std::array<double, 3>;

// What one beam's input says about itself. Channels are numbered in the input's order, from 0.
struct Header {
  std::string format;
  std::string source;  // the target's name
  std::optional<double> ra_deg;
  std::optional<double> dec_deg;
  std::optional<Index> telescope_id;
  std::string telescope;  // its name, in a format that has no number for it
  std::optional<Geocentric> telescope_place;
  double start_mjd = 0;          // when the first spectrum begins
  double spectrum_s = 0;         // the time from one spectrum to the next
  double first_channel_mhz = 0;  // the centre of channel 0
  double channel_step_mhz = 0;   // negative for a descending band
  Index channels = 0;
  Index spectra = 0;                 // kOpenEnded for a stream that has not ended
  Index coarse_size = 0;             // fine channels per coarse channel; 0 if the input does not say
  Index beam_count = 0;              // the beams of its observation; 0 if the input does not say
  std::optional<Index> beam_number;  // from 0 or from 1, as the writer likes
  Index bits = 32;                   // of a sample in the input
  Index polarisations = 1;           // in the input; a Source gives only total intensity
  SampleType sample_type = SampleType::float32;  // of the samples that a read gives
  double reference_dm = 0;                       // the DM whose delays between channels the recorder removed
  double coherent_dm = 0;                        // the DM that the recorder removed within each channel
  bool barycentric = false;  // times and frequencies refer to the solar system's barycentre
  // The holes between spliced bands, in rising order. They count among `channels`, but hold no data.
  std::vector<Range> absent_channels;
  std::vector<Overruled> overruled;
  Index antennas = 0;       // whose voltages beamsift forms the beam from; 0 for a filterbank
  bool incoherent = false;  // the formed beam is the sum of those antennas' powers

  bool from_voltages() const { return antennas > 0; }
  bool descending() const { return channel_step_mhz < 0; }
  // The highest value that a sample can take; NaN for floats.
  float saturated_value() const {
    if (sample_type == SampleType::float32) return NAN;
    const bool is_signed = sample_type == SampleType::int8 || sample_type == SampleType::int16;
    return static_cast<float>((1 << (is_signed ? bits - 1 : bits)) - 1);
  }
  double channel_hz() const { return std::abs(channel_step_mhz) * 1e6; }
  double duration_s() const { return spectrum_s * static_cast<double>(spectra); }
  // These two convert between channels and frequencies. A whole number is the centre of a channel.
  double frequency_mhz(double channel) const { return first_channel_mhz + channel * channel_step_mhz; }
  double channel_at(double mhz) const { return (mhz - first_channel_mhz) / channel_step_mhz; }

  // The searches number channels by rising frequency, so that a band and its mirror image give the same
  // result. These two convert from that order to the input's, or back.
  Range reordered(Range range) const {
    return descending() ? Range{channels - range.end, channels - range.begin} : range;
  }
  double reordered(double channel) const {
    return descending() ? static_cast<double>(channels - 1) - channel : channel;
  }
};

// Throws InputError, naming the value, unless the header describes data that could exist. The bounds are
// meant to catch a damaged header, and are far wider than any instrument needs.
void validate(const Header& header);

// Throws InputError unless `bits` is a depth that SIGPROC and PSRFITS pack samples at.
void require_packable(const Header& header);

// Throws InputError, naming the difference, unless the two have the same channels, spectrum length and sample
// type. Frequencies and times may differ by a tenth of a channel or spectrum, anywhere in `first`.
void require_same_samples(const Header& first, const Header& other);
// Like require_same_samples(), and the two must also start together, as the beams of one observation do.
void require_simultaneous(const Header& first, const Header& other);

// The constant of the cold-plasma dispersion law. In s MHz² cm³/pc, as in Lorimer and Kramer's Handbook of
// Pulsar Astronomy.
constexpr double kDispersionConstant = 4148.808;

// How much later a pulse comes at `mhz` than at `top_mhz`.
inline double dispersion_delay_s(double constant, double dm, double mhz, double top_mhz) {
  return constant * dm * (1 / (mhz * mhz) - 1 / (top_mhz * top_mhz));
}

}  // namespace beamsift
