#include "pipeline/drift/calibration/coarse_channels.hpp"

#include <fmt/core.h>

#include "pipeline/core/errors.hpp"
#include "pipeline/samples/segment.hpp"

namespace beamsift {

CoarseChannels find_coarse_channels(const Header& header, const DriftSettings& settings) {
  const auto found = [&](Index size, bool dc_spike, const char* rule) {
    return CoarseChannels{size, settings.dc_spike.value_or(dc_spike), rule};
  };
  const auto divides = [&](Index size) { return size >= kMinSegment && header.channels % size == 0; };
  if (settings.coarse_size > 0) {
    if (divides(settings.coarse_size)) return found(settings.coarse_size, true, "from the settings");
    throw InputError(fmt::format("its {} channels are not a whole number of coarse channels of {}",
                                 header.channels, settings.coarse_size));
  }
  if (divides(header.coarse_size)) return found(header.coarse_size, true, "from the header's nfpc");

  constexpr Index kAtaId = 9;
  constexpr Index kAtaSize = 262144;
  if (header.telescope_id == kAtaId && divides(kAtaSize))
    return found(kAtaSize, false, "a known ATA product");
  for (const Index size : {1048576, 1033216, 999424}) {
    if (divides(size)) return found(size, true, "a known GBT product");
  }
  return found(header.channels, false, "unknown, so the band is assumed to be one smooth piece");
}

}  // namespace beamsift
