#include "pipeline/core/settings.hpp"

namespace beamsift {

const char* reason_for_drift_search(const Header& header) {
  if (header.channel_hz() < 100) return "its channels are narrower than 100 Hz";
  if (header.channels > kMostPulseChannels) return "it has more channels than the pulse search takes";
  // Whatever the user's own DM range is, so that a narrow one does not turn the pulse search off.
  const PulseSettings usual;
  const double low_mhz = header.frequency_mhz(header.reordered(0.0));
  const double high_mhz = low_mhz + 1e-6 * header.channel_hz() * static_cast<double>(header.channels - 1);
  const double sweep_s =
      usual.dispersion_constant * usual.dm_max * (1 / (low_mhz * low_mhz) - 1 / (high_mhz * high_mhz));
  if (low_mhz > 0 && sweep_s < header.spectrum_s) return "DM 2000 crosses its band within one spectrum";
  return nullptr;
}

}  // namespace beamsift
