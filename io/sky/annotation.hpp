#pragma once

// The fields of a candidate that come from what is known of the telescope and the sky, and not from its
// samples. docs/sky.md and docs/sources.md give the formulas.

#include "pipeline/pulse/fields.hpp"

namespace beamsift {

// What users may give as a system equivalent flux density, in Jy. The bounds only refuse nonsense.
constexpr Bounds kSefdBounds{1e-3, 1e9};

// Sets the candidate's barycentric time and frequency, its fluence or flux, and its known source, as far as
// each can be known. It must have its date and position. `header` is that of its beam.
void annotate(Candidate& candidate, const Header& header, const SearchSettings& settings);

// The name of the catalogue's source that a candidate matches. It is empty for all but real pulses with a
// position.
std::string known_source(const Candidate& candidate, const Catalogue& catalogue, const Header& header,
                         const SearchSettings& settings);

// How far a pulse's DM may lie from that of its source.
double dm_tolerance(const PulseValues& pulse);

// The radiometer equation, for two summed polarisations.
double pulse_fluence_jy_ms(double snr, double sefd_jy, double width_s, double band_mhz);
double tone_flux_w_m2(double snr, double sefd_jy, double width_hz, double duration_s);

}  // namespace beamsift
