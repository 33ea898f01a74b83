#pragma once

#include <cmath>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "pipeline/core/range.hpp"
#include "pipeline/core/sample_type.hpp"

namespace beamsift {

constexpr double kDaySeconds = 86400;
constexpr double kUnixEpochMjd = 40587;
constexpr Index kMaxChannels = Index{1} << 32;
// The sum of this many samples of the pulse search's history fits 31 bits.
constexpr Index kMostPulseChannels = 65536;
constexpr Index kMaxBeams = 4096;
// The spectra of a stream that has not ended.
constexpr Index kOpenEnded = Index{1} << 40;

// A value that the user's settings replaced: its key in the header's record, and what the input said.
struct Overruled {
  const char* key;
  std::optional<double> stated;
};

// What one beam's input says about itself.
struct Header {
  std::string format;
  std::string source;
  std::optional<double> ra_deg;
  std::optional<double> dec_deg;
  std::optional<Index> telescope_id;
  double start_mjd = 0;
  double spectrum_s = 0;
  double first_channel_mhz = 0;  // its centre
  double channel_step_mhz = 0;   // negative for a descending band
  Index channels = 0;
  Index spectra = 0;
  Index coarse_size = 0;             // fine channels per coarse channel; 0 if the input does not say
  Index beam_count = 0;              // the beams of its observation; 0 if the input does not say
  std::optional<Index> beam_number;  // from 0 or from 1, as the writer likes
  Index bits = 32;
  Index polarisations = 1;
  SampleType sample_type = SampleType::float32;
  double reference_dm = 0;   // the DM whose delays between channels the recorder removed
  bool barycentric = false;  // its times and frequencies are those at the solar system's barycentre
  // The holes between spliced bands, in rising order. They count among `channels`, but no input has them.
  std::vector<Range> absent_channels;
  std::vector<Overruled> overruled;

  bool descending() const { return channel_step_mhz < 0; }
  // The highest value that a sample can take; NaN for floats.
  float saturated_value() const {
    if (sample_type == SampleType::float32) return NAN;
    const bool is_signed = sample_type == SampleType::int8 || sample_type == SampleType::int16;
    return static_cast<float>((1 << (is_signed ? bits - 1 : bits)) - 1);
  }
  double channel_hz() const { return std::abs(channel_step_mhz) * 1e6; }
  double duration_s() const { return spectrum_s * static_cast<double>(spectra); }
  double frequency_mhz(double channel) const { return first_channel_mhz + channel * channel_step_mhz; }
  double channel_at(double mhz) const { return (mhz - first_channel_mhz) / channel_step_mhz; }

  // The search numbers channels by rising frequency, so a band and its mirror image give the same
  // result. These convert between that order and the input's; each is its own inverse.
  Range reordered(Range range) const {
    return descending() ? Range{channels - range.end, channels - range.begin} : range;
  }
  double reordered(double channel) const {
    return descending() ? static_cast<double>(channels - 1) - channel : channel;
  }
};

// Throws InputError, naming the value, unless the header describes data that could exist.
void validate(const Header& header);

// Throws InputError unless `bits` is a depth that SIGPROC and PSRFITS pack samples at.
void require_packable(const Header& header);

// Both throw InputError, naming the difference, unless the two have the same band, spectrum length and
// sample type. Beams of one observation must also start together.
void require_same_samples(const Header& first, const Header& other);
void require_simultaneous(const Header& first, const Header& other);

}  // namespace beamsift
