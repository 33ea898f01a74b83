#pragma once

// What users can set about a search. docs/configuration.md explains each key.

#include <any>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <typeindex>
#include <vector>

#include "pipeline/core/fields.hpp"
#include "pipeline/core/header.hpp"
#include "pipeline/core/shard.hpp"
#include "pipeline/core/time_part.hpp"

namespace beamsift {

class Catalogue;

constexpr Bounds kSnrBounds{3, 1e9};

// Holds one struct of each type, such as each kind of search's settings, without knowing the types. A struct
// that has not been asked for yet has its defaults.
class ByType {
 public:
  template <class T>
  T& of() {
    return std::any_cast<T&>(structs_.try_emplace(typeid(T), T{}).first->second);
  }
  template <class T>
  const T& of() const {
    static const T defaults{};
    const auto found = structs_.find(typeid(T));
    return found == structs_.end() ? defaults : std::any_cast<const T&>(found->second);
  }

 private:
  std::map<std::type_index, std::any> structs_;
};

// The test signals that are added to the data. The kinds of search add the ranges that they are drawn from.
struct InjectionSettings : ByType {
  double per_hour = 60;  // of observing time, in all beams together
  Index seed = 1;
  // Whether the ranges default to those of real signals, which measures completeness. Otherwise they default
  // to ideal signals, which shows that a search works. Set it before the ranges are first asked for.
  bool realistic = false;
};

// How the beams of one observation are compared. Beams are named by their numbers in the logs.
struct BeamSettings {
  bool coincidence = true;
  bool cancel = true;
  std::vector<SkyPosition> positions;  // empty: from the headers
  double neighbour_deg = 0;            // 0: from the beams' spacing
  Index max_beams = 0;                 // 0: from their number
  std::optional<Index> incoherent;
  std::optional<double> width_deg;  // at half power
};

// Channels to leave out. Both ends are included, and may be given in either order.
struct Mask {
  enum class Unit { mhz, channels };
  Unit unit = Unit::mhz;
  double from = 0;
  double to = 0;
  // The edges of the band that it was made for, if its file says. It serves only to warn the user.
  std::optional<Bounds> band_mhz{};
};

// What users know better than a header does. Each value that is set replaces the header's.
struct HeaderSettings {
  enum class Sideband : std::uint8_t { as_stated, upper, lower };  // upper: the first channel is the lowest
  Sideband sideband = Sideband::as_stated;
  std::optional<double> first_channel_mhz;
  std::optional<double> channel_step_mhz;
  std::optional<double> spectrum_s;
  std::optional<double> start_mjd;
  std::optional<double> ra_deg;
  std::optional<double> dec_deg;
  std::optional<double> reference_dm;
};

// How voltages become beams. docs/voltages.md explains each.
struct VoltageSettings {
  std::string recipe;   // a BFR5 file, or a folder of them; empty: the recording's own folder
  Index fft_size = 0;   // 0: from the width of the coarse channels
  Index integrate = 8;  // as seticore does
};
// The GPU forms 16 fine channels at a time. The upper bounds only catch mistakes.
constexpr Bounds kFftSizeBounds{16, 1 << 24};
constexpr Bounds kIntegrateBounds{1, 1 << 20};

// How inputs are read: what headers leave open about their samples, or have wrong.
struct SampleSettings {
  enum class Intensity : std::uint8_t { automatic, first, sum };
  // Which end of a byte holds its first channel.
  enum class BitOrder : std::uint8_t { automatic, lowest_first, highest_first };
  // Whether a spectrum is [product][channel] or [channel][product].
  enum class ProductOrder : std::uint8_t { automatic, tpf, tfp };
  std::optional<bool> is_signed;  // unset: judged from the samples
  Intensity intensity = Intensity::automatic;
  BitOrder bit_order = BitOrder::automatic;
  ProductOrder product_order = ProductOrder::automatic;
  HeaderSettings header;
  VoltageSettings voltages;
};

// Where a telescope stands.
struct Site {
  std::string name;  // empty if only its place is known
  Geocentric place{};
  double dish_m = 0;  // the diameter of one dish; 0 if it is not known
};

// What users know of their telescope and of the sky. It adds fields to the candidates, and does not change
// which are found, so it is no part of an observation's id.
struct Annotations {
  std::optional<Site> site;       // unset: from the header
  std::optional<double> sefd_jy;  // the system equivalent flux density
  std::shared_ptr<const Catalogue> catalogue;
};

// All that can change a result. Each kind of search keeps its own settings here, as of<DriftSettings>().
struct SearchSettings : ByType {
  // The names of the kinds that the user asked for. Unless there is just one, the data decide.
  std::set<std::string> requested;
  std::vector<Mask> masks;
  TimePart part;
  BeamSettings beams;
  SampleSettings samples;
  std::optional<InjectionSettings> injection;  // the daemon sets it, and `search --inject`
  Annotations annotations;
  // The share of the band to search, for a kind that can divide it. The candidates are those of the whole
  // band that lie in this share, so it is no part of the observation's id.
  Shard shard;
};

Fields fields_of(BeamSettings& beams);
Fields fields_of(SampleSettings& samples);  // without the header's and the voltages'
Fields fields_of(HeaderSettings& header);
Fields fields_of(VoltageSettings& voltages);
Fields fields_of(InjectionSettings& injection);  // without the kinds'

enum class ResidencyKind : std::uint8_t { explicit_copies, managed };

// How much memory a search may take, and how it is cut to fit. None of these changes a result.
struct BufferSettings {
  ResidencyKind residency = ResidencyKind::explicit_copies;
  Index host_bytes = 0;     // 0: half of the machine's memory
  Index device_bytes = 0;   // 0: most of the GPU's free memory
  Index stream_bytes = 0;   // of samples that wait to be searched; 0: a quarter of the machine's memory
  Index tile_channels = 0;  // of the drift search; 0: planned
  Index block_spectra = 0;  // of the pulse search; 0: planned
};

}  // namespace beamsift
