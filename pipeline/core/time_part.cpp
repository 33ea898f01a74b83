#include "pipeline/core/time_part.hpp"

namespace beamsift {

Range TimePart::spectra_in(const Header& header) const {
  // In spectra. It keeps a time on the edge of a spectrum, such as 0.3 s / 0.1 s, from taking in a
  // neighbour through the rounding of the division.
  constexpr double kRounding = 1e-6;
  const auto index = [&](double spectra) {
    return static_cast<Index>(std::min(spectra, static_cast<double>(header.spectra)));
  };
  return {index(std::floor(from_s / header.spectrum_s + kRounding)),
          until_s ? index(std::ceil(*until_s / header.spectrum_s - kRounding)) : header.spectra};
}

Fields fields_of(TimePart& part) {
  // Thirty years. The bound only refuses nonsense.
  constexpr Bounds kTimes{0, 1e9};
  return {{.name = "from_s",
           .member = &part.from_s,
           .unit = "s",
           .bounds = kTimes,
           .help = "Search from this time after each observation's start",
           .flag = "--from"},
          {.name = "until_s",
           .member = &part.until_s,
           .unit = "s",
           .bounds = kTimes,
           .help = "Search until this time after each observation's start (default: its end)",
           .flag = "--until"}};
}

}  // namespace beamsift
