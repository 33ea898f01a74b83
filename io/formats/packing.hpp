#pragma once

// How SIGPROC, DADA and PSRFITS lay spectra out in bytes, and the decoder for all three.

#include <functional>
#include <span>

#include "pipeline/core/source.hpp"

namespace beamsift::io {

// Fills the given bytes from `offset` on, counted from the first sample. Returns false if it cannot. Several
// threads may call it at once.
using ByteReader = std::function<bool(Index offset, std::span<std::byte>)>;

// The layout of samples. Spectra follow each other with no padding, even inside a byte.
struct Packing {
  enum class Number { unsigned_integer, signed_integer, floating };

  Index channels = 0;  // as stored, without the holes of a spliced band
  Index products = 1;  // polarisation products
  Index bits = 8;      // 1, 2, 4, 8, 16 or 32
  Number number = Number::unsigned_integer;
  bool highest_bits_first =  // the first of the samples that share a byte is in its highest bits
      false;                 // whether the first of the samples that share a byte is in its highest bits
  bool big_endian = false;
  bool products_last = false;  // a spectrum is [channel][product], and not [product][channel]

  Index spectrum_bits() const { return channels * products * bits; }
  // The smallest sample type that holds these samples. 32-bit integers become floats.
  SampleType type() const;

  // Decodes one product of `region`, which counts stored channels, into `out` as [spectrum][channel].
  // `out_type` is type() or float32. Returns false if any of the bytes cannot be read.
  [[nodiscard]] bool read(const ByteReader& bytes, Region region, Index product, SampleType out_type,
                          Rows out) const;
};

}  // namespace beamsift::io
