#pragma once

// How an HDF5 file's /data is stored. The library process finds that out, and both processes read by it.

#include <array>
#include <bit>
#include <nlohmann/json.hpp>
#include <vector>

#include "io/formats/bitshuffle.hpp"
#include "io/formats/library_process.hpp"
#include "pipeline/core/sample_type.hpp"

namespace beamsift::io {

using Hdf5Box = std::array<Range, 3>;  // time, IF, channel

// Samples in C order, of a box that covers at least the one asked for.
struct Hdf5Samples {
  Hdf5Box box;
  std::vector<std::byte> bytes;

  Index offset(Index spectrum, Index product, Index channel) const {
    return ((spectrum - box[0].begin) * box[1].size() + product - box[1].begin) * box[2].size() + channel -
           box[2].begin;
  }
};

struct Hdf5Storage {
  std::array<Index, 3> shape{};
  std::array<Index, 3> chunk{};  // a convenient size if it has none
  Index stored_bytes = 0;        // of a sample
  // As they are given. Types that the buffer does not hold become float32.
  SampleType type = SampleType::float32;
  bool converted = false;  // whether that differs from what is stored
  bool bitfield = false;   // which has no sign
  bool elsewhere = false;  // other files hold the samples
  bool bitshuffled = false;
  Bitshuffle bitshuffle;
  Index address = -1;  // of all the samples, if they lie in the file as one piece

  // The whole chunk that holds `box`.
  Hdf5Box chunk_around(const Hdf5Box& box) const;
  // Decodes as much of a bitshuffled chunk as `box` needs, and leaves room to convert it. False if it is
  // damaged.
  [[nodiscard]] bool unshuffle(std::span<const std::byte> packed, bool filter_skipped, const Hdf5Box& box,
                               Hdf5Samples& samples) const;
};

inline Message to_message(const Hdf5Box& box) { return std::bit_cast<std::array<Index, 6>>(box); }
inline Hdf5Box box_from(const Message& list) {
  return std::bit_cast<Hdf5Box>(list.get<std::array<Index, 6>>());
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Bitshuffle, element_bytes, block_elements, codec)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Hdf5Storage, shape, chunk, stored_bytes, type, converted, bitfield,
                                   elsewhere, bitshuffled, bitshuffle, address)

}  // namespace beamsift::io
