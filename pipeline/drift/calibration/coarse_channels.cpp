#include "pipeline/drift/calibration/coarse_channels.hpp"

#include <fmt/core.h>

#include "pipeline/core/errors.hpp"
#include "pipeline/samples/segment.hpp"

namespace beamsift {
namespace {

CoarseChannels apply_rules(const Header& header, Index setting) {
  const auto divides = [&](Index size) { return size >= kMinSegment && header.channels % size == 0; };
  if (setting > 0) {
    if (divides(setting)) return {setting, true, "from the settings"};
    throw InputError(fmt::format("its {} channels are not a whole number of coarse channels of {}",
                                 header.channels, setting));
  }
  if (divides(header.coarse_size)) return {header.coarse_size, true, "from the header's nfpc"};

  constexpr Index kAtaId = 9;
  constexpr Index kAtaSize = 262144;
  if (header.telescope_id == kAtaId && divides(kAtaSize)) return {kAtaSize, false, "a known ATA product"};
  for (const Index size : {1048576, 1033216, 999424}) {
    if (divides(size)) return {size, true, "a known GBT product"};
  }
  return {header.channels, false, "unknown, so the band is assumed to be one smooth piece"};
}

}  // namespace

CoarseChannels find_coarse_channels(const Header& header, const DriftSettings& settings) {
  CoarseChannels coarse = apply_rules(header, settings.coarse_size);
  coarse.dc_spike = settings.dc_spike.value_or(coarse.dc_spike);
  return coarse;
}

}  // namespace beamsift
