#pragma once

#include <functional>
#include <span>
#include <string>

#include "io/formats/packed_header.hpp"
#include "pipeline/data/settings.hpp"
#include "pipeline/data/source.hpp"

namespace beamsift::io {

// Fills the span with the bytes from an offset on, counted from the first sample. False if it cannot.
using ByteReader = std::function<bool(Index offset, std::span<std::byte>)>;

// Turns the samples of a packed format into total intensity.
class PackedSamples {
 public:
  // Some of `spectra` whose samples are not all the same, as near their middle as may be. Empty if none is
  // found.
  static Range find_varied(const PackedHeader& parsed, Range spectra, const ByteReader& bytes);

  // What the header leaves open is judged from the `probed` spectra, and logged under `name`.
  PackedSamples(const std::string& name, const PackedHeader& parsed, Range probed,
                const SampleSettings& settings, const ByteReader& bytes);

  // Makes it give floats, which serve whatever is judged later.
  void widen() { type_ = SampleType::float32; }
  SampleType type() const { return type_; }
  // As Source::read.
  std::vector<Gap> read(const ByteReader& bytes, Region region, Rows out, ThreadPool& pool) const;

 private:
  bool read_whole_spectra(const ByteReader& bytes, Region region, Rows out, ThreadPool& pool) const;
  bool read_product(const ByteReader& bytes, Index spectrum, Index product, Range channels,
                    std::byte* out) const;
  bool add_product(const ByteReader& bytes, Index spectrum, Index product, Range channels, SampleType type,
                   float* sums) const;
  bool read_intensity(const ByteReader& bytes, Index spectrum, Range channels, std::byte* out) const;
  std::vector<float> probe(const ByteReader& bytes, Index product, SampleType type) const;
  void choose_sign(const ByteReader& bytes, const std::string& name, const PackedHeader& parsed,
                   const SampleSettings& settings);

  Header header_;
  Range probed_;
  SampleType stored_;
  SampleType type_;
  Index products_ = 1;
};

}  // namespace beamsift::io
