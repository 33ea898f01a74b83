#pragma once

// Tests that tell from samples how they were stored, where a header is silent or wrong. Each test rests on a
// property of all radio data: noise lies around a level, and that level changes smoothly from channel to
// channel. io/formats/judging.hpp weighs the results against the header and the user's settings.

#include <optional>
#include <span>
#include <vector>

#include "pipeline/core/range.hpp"

namespace beamsift::io {

// A few samples of one polarisation product, as [spectrum][channel]. It has no samples if they could not be
// read.
struct Probe {
  Index channels = 0;
  std::vector<float> samples;

  Index rows() const { return channels > 0 ? std::ssize(samples) / channels : 0; }
};

// A probe is made narrow enough to have this many spectra, from which each channel's noise is estimated. The
// value is a judgement.
constexpr Index kProbeSpectra = 16;

// The middle `most` of `size` channels or spectra, or all of them if there are fewer. Probes are taken there,
// away from the edges of the band.
inline Range middle_part(Index size, Index most) {
  return Range{0, most}.shifted((size - most) / 2).within({0, size});
}

// Whether integers of `bits` bits, which were read as unsigned, are really signed. Noise cannot lie on both
// sides of the value at which its own type wraps round. The result is empty if the noise crosses the wrap of
// neither type; both readings then give the same S/N.
std::optional<bool> looks_signed(const Probe& as_unsigned, Index bits);

// Whether 16-bit integers, which were read as unsigned, vary far less once their two bytes are exchanged.
bool looks_swapped(const Probe& as_unsigned);

// Whether most samples have a similar magnitude, as detected power does. Integers, or floats in the wrong
// byte order, do not when they are read as floats.
bool look_like_floats(const Probe& probe);

// Compares two readings of the same bytes, each with one probe for each product. Returns by how many standard
// deviations `reading` has the smoother bandpass. That is negative if `other` has, and 0 if there are too few
// samples to tell.
double smoother_by(std::span<const Probe> reading, std::span<const Probe> other);

struct StokesEvidence {
  bool stokes;  // the products are I, Q, U and V, and not the powers of two feeds and their cross terms
  bool clear;   // false if they were scaled or offset, so that `stokes` is only the likelier answer
};
// Takes one probe of each of four products, all of the same channels.
StokesEvidence looks_like_stokes(std::span<const Probe> products);

}  // namespace beamsift::io
