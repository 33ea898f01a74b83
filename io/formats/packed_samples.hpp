#pragma once

// Turns the bytes of a SIGPROC or DADA file or stream into total intensity.

#include <string>

#include "io/formats/packed_header.hpp"

namespace beamsift::io {

// A decoder for the samples under one header. It holds no bytes itself: each call is given a reader.
class PackedSamples {
 public:
  // Judges what the header leaves open from the `probed` spectra, which find_varied_spectra() chooses. Logs
  // its decisions and the header's cautions under `name`.
  PackedSamples(const std::string& name, const PackedHeader& parsed, Range probed,
                const SampleSettings& settings, const ByteReader& bytes);

  // Makes read() give floats. A stream that begins with equal samples does this, since floats can hold
  // whatever type is judged later.
  void widen() { header_.sample_type = SampleType::float32; }
  // The type that read() gives.
  SampleType type() const { return header_.sample_type; }
  const Packing& packing() const { return reading_.packing; }
  // Reads as Source::read does. Several threads may call this at once.
  std::vector<Gap> read(const ByteReader& bytes, Region region, Rows out, ThreadPool& pool) const;

 private:
  // Here `region` counts stored channels, and not those of the grid.
  bool read_intensity(const ByteReader& bytes, Region region, Rows out) const;

  Header header_;
  Reading reading_;
};

}  // namespace beamsift::io
