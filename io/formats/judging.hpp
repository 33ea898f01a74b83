#pragma once

// Decides what a header leaves open about its samples. The user's settings come first, then clear evidence in
// the samples, and then the format's convention. A choice against the convention is logged, and so is a
// choice that nothing could decide. Each function starts its messages with `name`. docs/inputs.md has the
// table of questions.

#include <string>

#include "io/formats/evidence.hpp"
#include "io/formats/packing.hpp"
#include "pipeline/core/settings.hpp"

namespace beamsift::io {

// What a header and its format say about the samples.
struct StatedPacking {
  Packing packing;
  // Whether the header or the format states each order. If not, `packing` has the likelier one, and using it
  // without evidence gets a warning.
  bool bit_order_fixed = true;
  bool product_order_fixed = true;
  // How many of the first polarisation products add up to total intensity, if the header names the products.
  std::optional<Index> summed;
  // `beamsift send` has changed the bit order to the one in `packing`. A setting describes the original file,
  // and not these bytes, so neither settings nor evidence change the order again.
  bool repacked = false;
};

// The decision: how to decode the samples, and how many of the first products to add.
struct Reading {
  Packing packing;
  Index summed = 1;
};

// Looks for a place within `spectra` where the samples are not all equal, trying the middle first. Returns
// the spectra from there to the end, or an empty range if no place that it tries varies.
Range find_varied_spectra(const Packing& packing, Range spectra, const ByteReader& bytes);

// Decides byte order, bit order, the order and meaning of products, and sign, from the start of the `probed`
// spectra. With an empty range only the settings and the convention count.
Reading judge_reading(const std::string& name, const StatedPacking& stated, const SampleSettings& settings,
                      Range probed, const ByteReader& bytes);

// Decides whether integers of `bits` bits are signed. `stated` is what the header or the convention says.
bool judge_sign(const std::string& name, bool stated, const SampleSettings& settings,
                const Probe& as_unsigned, Index bits);

// Decides how many of the first products add up to total intensity: two of AABB or AABBCRCI, and one of IQUV.
// `stated` is what the header says. `probe` is called only for four products that nothing else names.
Index judge_products(const std::string& name, Index products, std::optional<Index> stated,
                     const SampleSettings& settings, const std::function<Probe(Index product)>& probe);

}  // namespace beamsift::io
