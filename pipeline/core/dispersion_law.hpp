#pragma once

// The cold-plasma law, which readers and exports need as well as the pulse search.

namespace beamsift {

// In s MHz² cm³/pc, as in Lorimer and Kramer's Handbook of Pulsar Astronomy.
constexpr double kDispersionConstant = 4148.808;

// How much later a pulse comes at `mhz` than at `top_mhz`.
inline double dispersion_delay_s(double constant, double dm, double mhz, double top_mhz) {
  return constant * dm * (1 / (mhz * mhz) - 1 / (top_mhz * top_mhz));
}

}  // namespace beamsift
