#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>

#include "pipeline/core/range.hpp"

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

template <class Value>
using ByMiddle = std::multimap<double, Value>;

template <class Value>
auto near_track(const ByMiddle<Value>& entries, const Track& track, Index reach) {
  return std::ranges::subrange(entries.lower_bound(track.middle - static_cast<double>(reach)),
                               entries.upper_bound(track.middle + static_cast<double>(reach)));
}

// A peak of the first pass.
struct Seed {
  Track track;
  int stride = 1;  // of its level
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

// A hit that has been taken out of its plane.
struct Removal {
  Hit hit;
  bool wing = false;  // of a stronger one, so it gets no line
};

// A tone also leaks into the channel on each side of its box.
inline double blanked_half_width(const Track& track) { return 0.55 * track.width + 1; }

// Two fits of one signal, in different noise, stay this close, and are of like width.
inline double tolerance(const Track& a, const Track& b) { return 2 + 0.5 * std::min(a.width, b.width); }

inline bool like_widths(const Track& a, const Track& b) {
  return std::max(a.width, b.width) <= 2 * std::min(a.width, b.width) + 2;
}

// For a window of that many spectra.
inline bool same_signal(const Hit& a, const Hit& b, int spectra) {
  const Range rows = a.rows.within(b.rows);
  const double middle_row = 0.5 * (spectra - 1);
  // A slow drifter must not take the verdict of a steady line beside it.
  const bool like_drifts =
      a.stationary == b.stationary || std::abs(a.track.rate - b.track.rate) * (spectra - 1) <= 1;
  return !rows.empty() && a.impulse == b.impulse && like_drifts && like_widths(a.track, b.track) &&
         farthest(a.track, b.track, static_cast<double>(rows.begin) - middle_row,
                  static_cast<double>(rows.end - 1) - middle_row) <= tolerance(a.track, b.track);
}

}  // namespace beamsift
