#pragma once

// Decides what a header leaves open about its samples. The user's settings come first, then clear evidence
// in the samples, and then the format's convention. Each choice against the convention is logged, and so is
// each that nothing could decide.

#include <string>

#include "io/formats/evidence.hpp"
#include "io/formats/packing.hpp"
#include "pipeline/core/settings.hpp"

namespace beamsift::io {

// What a header and its format say.
struct StatedPacking {
  Packing packing;
  // Whether the header or the format fixes these. If not, `packing` has the likelier.
  bool bit_order_fixed = true;
  bool product_order_fixed = true;
  // How many of the first products add up to total intensity, if the header names them.
  std::optional<Index> summed;
  bool repacked = false;
};

struct Reading {
  Packing packing;
  Index summed = 1;
};

// Some of `spectra` whose samples are not all the same, as near their middle as may be. Empty if none is
// found.
Range find_varied_spectra(const Packing& packing, Range spectra, const ByteReader& bytes);

// Judges from the `probed` spectra, and logs under `name`.
Reading judge_reading(const std::string& name, const StatedPacking& stated, const SampleSettings& settings,
                      Range probed, const ByteReader& bytes);

// Whether integers of `bits` are signed.
bool judge_sign(const std::string& name, bool stated, const SampleSettings& settings,
                const Probe& as_unsigned, Index bits);

// How many of the first products add up to total intensity: two of AABB and AABBCRCI, one of IQUV.
Index judge_products(const std::string& name, Index products, std::optional<Index> stated,
                     const SampleSettings& settings, const std::function<Probe(Index product)>& probe);

}  // namespace beamsift::io
