#pragma once

#include <algorithm>
#include <cmath>

#include "pipeline/data/range.hpp"

namespace beamsift {

// A box that moves through a window, in channels of the band by rising frequency.
struct Track {
  double middle = 0;  // halfway through the window
  double rate = 0;    // per spectrum
  double width = 1;

  // `offset` counts spectra from the middle of the window.
  double at(double offset) const { return middle + rate * offset; }
  // Clearly wider than a pure tone of this drift.
  bool wide() const { return width > 2 * std::abs(rate) + 5; }
};

// The farthest apart, and the closest, that two tracks' centres come between two offsets.
inline double farthest(const Track& a, const Track& b, double from, double to) {
  return std::max(std::abs(a.at(from) - b.at(from)), std::abs(a.at(to) - b.at(to)));
}

inline double closest(const Track& a, const Track& b, double from, double to) {
  const double first = a.at(from) - b.at(from);
  const double last = a.at(to) - b.at(to);
  return first * last <= 0 ? 0 : std::min(std::abs(first), std::abs(last));
}

// A peak of the first pass.
struct Seed {
  Track track;
  int stride = 1;  // of its rung
  float snr = 0;
};

// A track measured exactly.
struct Hit {
  Track track;
  float snr = 0;
  float valid_fraction = 0;
  bool stationary = false;  // no drift fits it as well as any
  Range rows;  // the spectra that it was measured in: the whole window, unless it is on for only a part
  bool impulse = false;  // on in one spectrum of several
};

}  // namespace beamsift
