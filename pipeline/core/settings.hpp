#pragma once

#include <optional>
#include <vector>

#include "pipeline/core/header.hpp"
#include "pipeline/core/injection_settings.hpp"
#include "pipeline/core/shard.hpp"

namespace beamsift {

struct DriftSettings {
  double max_rate_hz_s = 10;
  double snr = 10;
  double window_s = 360;
  Index max_width_channels = 256;
  Index coarse_size = 0;         // 0: from the header, or a known product
  std::optional<bool> dc_spike;  // unset: as the coarse channel rule says
  Index max_seeds = 65536;       // per tile and round
  Shard shard;                   // of the band. Its lines are those of the whole that lie in it
};

struct PulseSettings {
  double dm_min = 0;
  double dm_max = 2000;
  double snr = 8;
  double max_width_s = 0.16;
  double tolerance = 0.03;  // the share of S/N that the first pass's DM steps may lose
  double dispersion_constant = 4148.808;
  double rfi_dm = 2;
  bool clean = true;
  Index max_seeds = 1024;  // per beam and span
};

struct SkyPosition {
  double ra_deg = 0;
  double dec_deg = 0;
};

// Beams are named by their numbers in the logs.
struct BeamSettings {
  bool coincidence = true;
  bool cancel = true;
  std::vector<SkyPosition> positions;  // empty: from the headers
  double neighbour_deg = 0;            // 0: from the beams' spacing
  Index max_beams = 0;                 // 0: from their number
  std::optional<Index> incoherent;
};

// Channels to leave out. Both ends are included, and may be given in either order.
struct Mask {
  enum class Unit { mhz, channels };
  Unit unit = Unit::mhz;
  double from = 0;
  double to = 0;
};

// What users know better than a header does. Each value that is set replaces the header's.
struct HeaderSettings {
  enum class Sideband { as_stated, upper, lower };  // upper: the first channel is the lowest
  Sideband sideband = Sideband::as_stated;
  std::optional<double> first_channel_mhz;
  std::optional<double> channel_step_mhz;
  std::optional<double> spectrum_s;
  std::optional<double> start_mjd;
  std::optional<double> ra_deg;
  std::optional<double> dec_deg;
  std::optional<double> reference_dm;
};

// How inputs are read: what headers leave open about their samples, or have wrong.
struct SampleSettings {
  enum class Intensity { automatic, first, sum };
  // Which end of a byte holds its first channel.
  enum class BitOrder { automatic, lowest_first, highest_first };
  // Whether a spectrum is [product][channel] or [channel][product].
  enum class ProductOrder { automatic, tpf, tfp };
  std::optional<bool> is_signed;  // unset: judged from the samples
  Intensity intensity = Intensity::automatic;
  BitOrder bit_order = BitOrder::automatic;
  ProductOrder product_order = ProductOrder::automatic;
  HeaderSettings header;
};

// Why such data get the drift search when the user names neither, as the end of a sentence. Null if they get
// the pulse search.
const char* reason_for_drift_search(const Header& header);
inline bool suits_drift_search(const Header& header) { return reason_for_drift_search(header) != nullptr; }

// All that can change a result.
struct SearchSettings {
  DriftSettings drift;
  PulseSettings pulse;
  // With both or neither, the data decide.
  bool drift_requested = false;
  bool pulse_requested = false;
  std::vector<Mask> masks;
  BeamSettings beams;
  SampleSettings samples;
  std::optional<InjectionSettings> injection;  // only the daemon sets it

  bool data_decide() const { return drift_requested == pulse_requested; }
  bool wants_drift(const Header& header) const {
    return data_decide() ? suits_drift_search(header) : drift_requested;
  }
};

enum class ResidencyKind { explicit_copies, managed };

// None of these changes a result.
struct BufferSettings {
  ResidencyKind residency = ResidencyKind::explicit_copies;
  Index host_bytes = 0;     // 0: half of the machine's memory
  Index device_bytes = 0;   // 0: most of the card's free memory
  Index stream_bytes = 0;   // of samples that wait to be searched; 0: a quarter of the machine's memory
  Index tile_channels = 0;  // of the drift search; 0: planned
  Index block_spectra = 0;  // of the pulse search; 0: planned
};

}  // namespace beamsift
