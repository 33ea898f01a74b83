#pragma once

#include <optional>
#include <vector>

#include "pipeline/data/range.hpp"

namespace beamsift {

struct DriftSettings {
  double max_rate_hz_s = 10;
  double snr = 10;
  double window_s = 360;
  Index max_width_channels = 256;
  Index coarse_size = 0;         // 0: from the header, or a known product
  std::optional<bool> dc_spike;  // unset: as the coarse channel rule says
  Index max_seeds = 65536;       // per tile and round
};

// Channels to leave out. Both ends are included, and may be given in either order.
struct Mask {
  enum class Unit { mhz, channels };
  Unit unit = Unit::mhz;
  double from = 0;
  double to = 0;
};

// What headers leave open about their samples.
struct SampleSettings {
  enum class Intensity { automatic, first, sum };
  std::optional<bool> is_signed;  // unset: judged from the samples
  Intensity intensity = Intensity::automatic;
};

// All that can change a result.
struct SearchSettings {
  DriftSettings drift;
  bool drift_requested = false;  // if not, the data decide
  std::vector<Mask> masks;
  SampleSettings samples;
};

enum class ResidencyKind { explicit_copies, managed };

// None of these changes a result.
struct BufferSettings {
  ResidencyKind residency = ResidencyKind::explicit_copies;
  Index host_bytes = 0;     // 0: half of the machine's memory
  Index device_bytes = 0;   // 0: most of the card's free memory
  Index tile_channels = 0;  // 0: planned
};

}  // namespace beamsift
