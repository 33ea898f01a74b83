#include "pipeline/core/header.hpp"

#include <fmt/core.h>

#include <bit>

#include "pipeline/core/errors.hpp"

namespace beamsift {
namespace {

// The files of one observation may disagree by this share of a channel or a spectrum, anywhere in the data.
// The share is a judgement, not a measurement. It must allow for headers that round their values, and yet
// keep a signal in the same sample of every beam.
constexpr double kAgreement = 0.1;

void require_near(const char* key, double expected, double value, double tolerance) {
  if (std::abs(value - expected) > tolerance)
    throw InputError(fmt::format("{} is {}, but {} in the first file", key, value, expected));
}

}  // namespace

void validate(const Header& header) {
  const auto require = [](bool holds, const char* key, double value, const char* expected) {
    if (!holds) throw InputError(fmt::format("{} is {}, and must be {}", key, value, expected));
  };
  const auto between = [](double value, double low, double high) { return value >= low && value <= high; };
  require(header.channels > 0 && header.channels <= kMaxChannels, "nchans", header.channels,
          "from 1 to 2^32");
  require(header.polarisations == 1 || header.polarisations == 2 || header.polarisations == 4, "nifs",
          header.polarisations, "1, 2 or 4");
  require(between(header.spectrum_s, 1e-9, 1e6), "tsamp", header.spectrum_s, "from 1e-9 to 1e6 s");
  require(between(header.channel_hz(), 1e-6, 1e11), "foff", header.channel_step_mhz,
          "from 1e-12 to 1e5 MHz, of either sign");
  require(std::isfinite(header.first_channel_mhz), "fch1", header.first_channel_mhz, "a number");
  require(between(header.start_mjd, 0, 1e6), "tstart", header.start_mjd, "a Modified Julian Date");
}

void require_packable(const Header& header) {
  if (header.bits < 1 || header.bits > 32 || !std::has_single_bit(static_cast<unsigned>(header.bits))) {
    throw InputError(fmt::format("nbits is {}, and must be 1, 2, 4, 8, 16 or 32", header.bits));
  }
}

void require_same_samples(const Header& first, const Header& other) {
  const double mhz = kAgreement * std::abs(first.channel_step_mhz);
  require_near("nchans", first.channels, other.channels, 0);
  require_near("fch1", first.first_channel_mhz, other.first_channel_mhz, mhz);
  require_near("foff", first.channel_step_mhz, other.channel_step_mhz, mhz / first.channels);
  require_near("tsamp", first.spectrum_s, other.spectrum_s, kAgreement * first.spectrum_s / first.spectra);
  if (first.absent_channels != other.absent_channels)
    throw InputError("its channel table has other holes than the first file's");
  if (first.sample_type != other.sample_type) {
    throw InputError(fmt::format("its samples (nbits {}, nifs {}) are of another type than the first file's",
                                 other.bits, other.polarisations));
  }
}

void require_simultaneous(const Header& first, const Header& other) {
  require_same_samples(first, other);
  require_near("tstart", first.start_mjd, other.start_mjd, kAgreement * first.spectrum_s / kDaySeconds);
}

}  // namespace beamsift
