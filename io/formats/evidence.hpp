#pragma once

// What samples show about how they were stored. Each test rests on a property of all radio data: noise lies
// around a level, and that level changes smoothly from channel to channel.

#include <optional>
#include <span>
#include <vector>

#include "pipeline/core/range.hpp"

namespace beamsift::io {

// Some samples of one product, as [time][channel].
struct Probe {
  Index channels = 0;
  std::vector<float> samples;

  Index rows() const { return channels > 0 ? std::ssize(samples) / channels : 0; }
};

constexpr Index kProbeSpectra = 16;

inline Range middle_part(Index size, Index most) {
  return Range{0, most}.shifted((size - most) / 2).within({0, size});
}

// For integers of `bits` that were read as unsigned. Noise cannot lie on both sides of the value at which its
// own type wraps round. Empty if it crosses neither type's; both readings then give the same S/N.
std::optional<bool> looks_signed(const Probe& as_unsigned, Index bits);

// For 16-bit integers that were read as unsigned: whether they vary far less with their bytes exchanged.
bool looks_swapped(const Probe& as_unsigned);

// Whether most samples are of one size, as detected power is. Other bytes that are read as floats are not.
bool look_like_floats(const Probe& probe);

// By how many standard deviations one reading of the same bytes has a smoother bandpass than another. Each
// has a probe for each product.
double smoother_by(std::span<const Probe> reading, std::span<const Probe> other);

// For four products: whether they are I, Q, U and V, and not two powers and their cross terms.
struct StokesEvidence {
  bool stokes;
  bool clear;  // false if they were scaled or offset so that this is only the likelier
};
StokesEvidence looks_like_stokes(std::span<const Probe> products);

}  // namespace beamsift::io
