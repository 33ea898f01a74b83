#pragma once

// The input of the first pass. Some zones of a calibrated plane are packed side by side, so that the pass
// costs only as much as is searched, and are then halved in resolution again and again:
//
//   plane     | 0 | 1 | 2 | 3 | 4 | 5 | 6 | 7 | 8 |    zones 1 and 6 are to be searched
//   level 0   | 0 | 1 | 2 | 5 | 6 | 7 |                with the neighbours that their tracks run through
//   level 1   |0|1|2|5|6|7|                            columns added in pairs

#include <cstdint>

#include "pipeline/samples/plane.hpp"

namespace beamsift {

// A zone has at least 2^10 channels. Smaller zones would search less again around each signal, but a larger
// share of that would be their neighbours. The size is a judgement, not a measurement.
constexpr int kLeastZoneBits = 10;

// A zone is cut into 32 equal parts. A set of them has one bit for each, the lowest for the first channels.
using ZoneParts = std::uint32_t;
constexpr int kZonePartBits = 5;
constexpr ZoneParts kWholeZone = ~ZoneParts{0};

// The parts of zone number `zone`, of 2^bits channels, that hold any of those channels.
BEAMSIFT_KERNEL inline ZoneParts parts_holding(Range channels, Index zone, int bits) {
  const Range own = channels.shifted(-(zone << bits)).within({0, Index{1} << bits});
  if (own.empty()) return 0;
  const int part_bits = bits - kZonePartBits;
  const auto last = static_cast<int>((own.end - 1) >> part_bits);
  return (kWholeZone << (own.begin >> part_bits)) & (kWholeZone >> ((1 << kZonePartBits) - 1 - last));
}

// One of the packed zones. A track belongs to the part that holds its middle.
struct Zone {
  int source;     // its place among the plane's zones; negative if it lies outside the plane and holds zeros
  bool searched;  // if not, it is only there for the tracks of its neighbours to run through
  ZoneParts wanted = kWholeZone;  // the tracks of the other parts are left out
  ZoneParts seeded = 0;           // the first pass adds each part in which a track passed the seed threshold
};

// The packed zones, in the back end's memory. Channels here count from the start of the first packed zone.
struct Zones {
  Zone* zones;
  int count;
  int bits;  // a zone has 2^bits channels, and is a whole number of pairs of columns on every level

  BEAMSIFT_KERNEL int channels() const { return count << bits; }
  BEAMSIFT_KERNEL Zone& of(Index channel) const { return zones[channel >> bits]; }
  BEAMSIFT_KERNEL ZoneParts part_of(Index channel) const {
    return ZoneParts{1} << (channel >> (bits - kZonePartBits) & ((1 << kZonePartBits) - 1));
  }
  // Whether any of those channels lies in a wanted part.
  BEAMSIFT_KERNEL bool any_wanted(Range middles) const {
    const Range inside = middles.within({0, channels()});
    for (Index zone = inside.begin >> bits; zone << bits < inside.end; ++zone) {
      if ((zones[zone].wanted & parts_holding(inside, zone, bits)) != 0) return true;
    }
    return false;
  }
  // Whether any of those channels lies in a searched zone.
  BEAMSIFT_KERNEL bool any_searched(Range wanted) const {
    const Range inside = wanted.within({0, channels()});
    for (Index channel = inside.begin >> bits << bits; channel < inside.end; channel += Index{1} << bits) {
      if (of(channel).searched) return true;
    }
    return false;
  }
};

// The downsampling levels of the packed zones. Level 0 is the zones, with zeros for missing samples. Each
// later level adds the columns of the one before in pairs.
struct DriftLevels {
  Plane source;
  Zones zones;
  int count;
  float* data;  // [level][spectrum][column], with room for twice level 0

  BEAMSIFT_KERNEL Plane operator[](int level) const {
    const int width = zones.channels() >> level;
    return {data + Index{2} * source.rows * (zones.channels() - width), source.rows, width};
  }
  // The place in `source` of a channel of the packed zones, or null if its zone lies outside the plane.
  BEAMSIFT_KERNEL const float* samples_at(Index row, Index channel) const {
    const Index zone = zones.of(channel).source;
    return zone < 0 ? nullptr : source.row(row) + (zone << zones.bits) + (channel & ((1 << zones.bits) - 1));
  }
};

}  // namespace beamsift
