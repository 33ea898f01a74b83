#pragma once

// A tone's track through a window, what the stages of the search know about a track, and the rules for
// comparing two tracks. The numbers in these rules are judgements, not measurements. The scenes in
// tests/search/cases.cpp and interference.cpp hold them in place.

#include <algorithm>
#include <cmath>
#include <map>

#include <boost/range/iterator_range_core.hpp>

#include "pipeline/core/range.hpp"

namespace beamsift {

// A box that moves in a straight line through a window, in channels of the band by rising frequency.
struct Track {
  double middle = 0;  // the box's centre, halfway through the window
  double rate = 0;    // channels per spectrum
  double width = 1;

  // The box's centre, `offset` spectra after the middle of the window.
  double at(double offset) const { return middle + rate * offset; }
  // Whether the box is clearly wider than a pure tone's, which is as wide as its rate. The factor and the
  // five channels leave room for the error of a faint tone's fitted width.
  bool wide() const { return width > 2 * std::abs(rate) + 5; }
};

// The greatest distance between two tracks' centres from one offset to another, in channels.
inline double farthest(const Track& a, const Track& b, double from, double to) {
  return std::max(std::abs(a.at(from) - b.at(from)), std::abs(a.at(to) - b.at(to)));
}

// The least such distance. It is 0 if the tracks cross.
inline double closest(const Track& a, const Track& b, double from, double to) {
  const double first = a.at(from) - b.at(from);
  const double last = a.at(to) - b.at(to);
  return first * last <= 0 ? 0 : std::min(std::abs(first), std::abs(last));
}

// Values that are indexed by the middles of their tracks.
template <class Value>
using ByMiddle = std::multimap<double, Value>;

// The entries whose middles are within `reach` channels of the track's, as a view into the map.
template <class Value>
auto near_track(const ByMiddle<Value>& entries, const Track& track, Index reach) {
  // Clang 14, which lints this, cannot compile std::ranges::subrange.
  return boost::make_iterator_range(entries.lower_bound(track.middle - static_cast<double>(reach)),
                                    entries.upper_bound(track.middle + static_cast<double>(reach)));
}

// A peak of the first pass.
struct Seed {
  Track track;
  int stride = 1;  // channels in one column of the downsampling level that found it
  float snr = 0;
};

// A track that the exact pass has fitted, in one beam and window.
struct Hit {
  Track track;
  float snr = 0;
  float valid_fraction = 0;  // the share of the box that lay on valid samples
  bool stationary = false;   // a track without drift fits as well as any, and `track` is that one
  Range rows;  // the spectra that it was measured in: the whole window, unless it is on for only a part
  bool impulse = false;  // it is on in only one spectrum of several
  float evidence = 0;    // as Candidate::evidence
  float rate_error = 0;  // one standard deviation
};

// In a shorter window, a signal is always taken to be on throughout.
constexpr Index kFewestRowsToDivide = 4;

// A hit that has been taken out of its plane.
struct Removal {
  Hit hit;
  bool wing = false;  // it is the wing of a stronger signal, and so gives no candidate
};

// How many channels are blanked on each side of a track's centre: a tenth more than half the box, and one
// channel for the tone's leakage. A narrower blank leaves remains that seed again, and a wider one hides more
// neighbours.
inline double blanked_half_width(const Track& track) { return 0.55 * track.width + 1; }

// The distance in channels between two centres below which there are no clear channels between `track` and
// the blank over `stronger`. A larger distance takes more parallel tones for wings.
inline double contact(const Track& track, const Track& stronger) {
  return blanked_half_width(stronger) + 0.75 * track.width + 1.5;
}

// How far apart, in channels, two fits of one signal in different noise may lie. A larger tolerance merges
// more neighbours, and a smaller one reports more signals twice.
inline double tolerance(const Track& a, const Track& b) { return 2 + 0.5 * std::min(a.width, b.width); }

// Whether two such fits could have these widths.
inline bool like_widths(const Track& a, const Track& b) {
  return std::max(a.width, b.width) <= 2 * std::min(a.width, b.width) + 2;
}

// Whether two hits, from different beams or tiles of one window of so many spectra, are one signal.
inline bool same_signal(const Hit& a, const Hit& b, int spectra) {
  const Range rows = a.rows.within(b.rows);
  const double middle_row = 0.5 * (spectra - 1);
  // A slowly drifting tone must not take the verdict of a stationary tone beside it.
  const bool like_drifts =
      a.stationary == b.stationary || std::abs(a.track.rate - b.track.rate) * (spectra - 1) <= 1;
  return !rows.empty() && a.impulse == b.impulse && like_drifts && like_widths(a.track, b.track) &&
         farthest(a.track, b.track, static_cast<double>(rows.begin) - middle_row,
                  static_cast<double>(rows.end - 1) - middle_row) <= tolerance(a.track, b.track);
}

}  // namespace beamsift
