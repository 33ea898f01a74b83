#pragma once

// How SIGPROC, DADA and PSRFITS lay spectra out in bytes.

#include <functional>
#include <span>

#include "pipeline/core/source.hpp"

namespace beamsift::io {

// Fills the span with the bytes from an offset on, counted from the first sample. False if it cannot.
using ByteReader = std::function<bool(Index offset, std::span<std::byte>)>;

// Spectra follow each other with no padding, even inside a byte.
struct Packing {
  enum class Number { unsigned_integer, signed_integer, floating };

  Index channels = 0;  // as stored
  Index products = 1;
  Index bits = 8;  // 1, 2, 4, 8, 16 or 32
  Number number = Number::unsigned_integer;
  bool highest_bits_first = false;  // of the samples that share a byte
  bool big_endian = false;
  bool products_last = false;  // a spectrum is [channel][product], and not [product][channel]

  Index spectrum_bits() const { return channels * products * bits; }
  // The smallest that holds every sample.
  SampleType type() const;

  // Writes one product of `region` to `out` in `out_type`, which is type() or float32. False if any of it
  // cannot be read.
  [[nodiscard]] bool read(const ByteReader& bytes, Region region, Index product, SampleType out_type,
                          Rows out) const;
};

}  // namespace beamsift::io
