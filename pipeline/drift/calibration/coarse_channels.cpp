#include "pipeline/drift/calibration/coarse_channels.hpp"

#include <fmt/core.h>

#include "pipeline/core/errors.hpp"
#include "pipeline/samples/segment.hpp"

namespace beamsift {
namespace {

// Breakthrough Listen's recorder at the GBT cuts 187.5 MHz into 64 coarse channels.
constexpr double kGbtCoarseMhz = 187.5 / 64;

// Whether so many of the header's channels make one of those. Headers may round to a float's precision.
bool makes_gbt_coarse(const Header& header, Index size) {
  return std::abs(static_cast<double>(size) * std::abs(header.channel_step_mhz) / kGbtCoarseMhz - 1) < 1e-6;
}

// The first DC spike of a piece of a GBT product, in the input's order. The usual tunings put the centres of
// the coarse channels at whole multiples of their width; with another, the spikes are logged as `rfi`. Older
// headers are half a fine channel off, so that a centre lies just before its spike.
Index gbt_spike(const Header& header) {
  const double centre_mhz = std::round(header.first_channel_mhz / kGbtCoarseMhz) * kGbtCoarseMhz;
  return static_cast<Index>(std::ceil(header.channel_at(centre_mhz) - 0.25));
}

}  // namespace

CoarseChannels find_coarse_channels(const Header& header, const DriftSettings& settings) {
  const auto divides = [&](Index size) { return header.channels % size == 0; };
  const auto found = [&](Index size, bool has_spike, const std::string& rule) {
    const bool whole = divides(size);
    const bool small = size < kMinSegment;
    CoarseChannels coarse{.size = size, .fitted = whole && !small ? size : header.channels, .rule = rule};
    if (!whole) coarse.rule += ", of which this is a piece";
    if (settings.dc_spike.value_or(has_spike && !small) && (whole || makes_gbt_coarse(header, size))) {
      const Index spike = whole ? size / 2 : gbt_spike(header);
      const Index rising = header.reordered(Range{spike, spike + 1}).begin;
      coarse.dc_spike = rising - floor_div(rising, size) * size;
    }
    return coarse;
  };
  if (settings.coarse_size > 0) {
    if (settings.coarse_size >= kMinSegment && divides(settings.coarse_size))
      return found(settings.coarse_size, true, "from the settings");
    throw InputError(fmt::format("its {} channels are not a whole number of coarse channels of {}",
                                 header.channels, settings.coarse_size));
  }
  if (header.coarse_size > 1) return found(header.coarse_size, true, "from the header's nfpc");

  constexpr Index kAtaId = 9;
  constexpr Index kAtaSize = 262144;
  if (header.telescope_id == kAtaId && divides(kAtaSize))
    return found(kAtaSize, false, "a known ATA product");
  // The products of 3 Hz, 2.9 kHz and 366 kHz channels are known by that width, even in a piece.
  for (const Index size : {1048576, 1033216, 999424, 1024, 8}) {
    if (makes_gbt_coarse(header, size)) return found(size, true, "a known GBT product");
  }
  for (const Index size : {1048576, 1033216, 999424}) {
    if (divides(size)) return found(size, true, "a known GBT product");
  }
  CoarseChannels unknown =
      found(header.channels, false, "unknown, so the band is assumed to be one smooth piece");
  unknown.known = false;
  return unknown;
}

}  // namespace beamsift
