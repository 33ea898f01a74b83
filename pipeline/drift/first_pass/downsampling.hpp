#pragma once

// What the first pass reads: some zones of a plane, packed side by side so that it costs only as much as is
// searched, and halved into the levels of the ladder.

#include "pipeline/samples/plane.hpp"

namespace beamsift {

constexpr int kLeastZoneBits = 10;

struct Zone {
  int source;     // among the plane's zones; negative if it lies outside, and holds zeros
  bool searched;  // if not, it is only there for the tracks of its neighbours to run through
  bool seeded;    // the first pass sets this if a track whose middle is here passed the seed threshold
};

struct Zones {
  Zone* zones;
  int count;
  int bits;  // a zone has 2^bits channels, and is a whole number of pairs of columns on every level

  BEAMSIFT_KERNEL int channels() const { return count << bits; }
  BEAMSIFT_KERNEL Zone& of(Index channel) const { return zones[channel >> bits]; }
  BEAMSIFT_KERNEL bool any_searched(Range wanted) const {
    const Range inside = wanted.within({0, channels()});
    for (Index channel = inside.begin >> bits << bits; channel < inside.end; channel += Index{1} << bits) {
      if (of(channel).searched) return true;
    }
    return false;
  }
};

// Level 0 is the zones, with zeros for missing samples. Each later level adds the columns of the last in
// pairs.
struct DriftLevels {
  Plane source;
  Zones zones;
  int count;
  float* data;  // twice the size of level 0

  BEAMSIFT_KERNEL Plane operator[](int level) const {
    const int width = zones.channels() >> level;
    return {data + Index{2} * source.rows * (zones.channels() - width), source.rows, width};
  }
  // Null if that channel's zone lies outside the plane.
  BEAMSIFT_KERNEL const float* samples_at(Index row, Index channel) const {
    const Index zone = zones.of(channel).source;
    return zone < 0 ? nullptr : source.row(row) + (zone << zones.bits) + (channel & ((1 << zones.bits) - 1));
  }
};

}  // namespace beamsift
