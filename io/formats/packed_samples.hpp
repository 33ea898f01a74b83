#pragma once

#include <string>

#include "io/formats/packed_header.hpp"

namespace beamsift::io {

// Turns the samples of a packed format into total intensity.
class PackedSamples {
 public:
  // What the header leaves open is judged from the `probed` spectra. That and the header's cautions are
  // logged under `name`.
  PackedSamples(const std::string& name, const PackedHeader& parsed, Range probed,
                const SampleSettings& settings, const ByteReader& bytes);

  // Makes it give floats, which serve whatever is judged later.
  void widen() { header_.sample_type = SampleType::float32; }
  SampleType type() const { return header_.sample_type; }
  const Packing& packing() const { return reading_.packing; }
  // As Source::read.
  std::vector<Gap> read(const ByteReader& bytes, Region region, Rows out, ThreadPool& pool) const;

 private:
  // `region` has the stored channels' numbers.
  bool read_intensity(const ByteReader& bytes, Region region, Rows out) const;

  Header header_;
  Reading reading_;
};

}  // namespace beamsift::io
