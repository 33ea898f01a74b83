#pragma once

// How the dataset /data of an HDF5 file is stored. The library process finds that out, and both processes
// read by it. A chunk here is always HDF5's: a box of samples that is stored and compressed as a unit.

#include <array>
#include <bit>
#include <nlohmann/json.hpp>
#include <vector>

#include "io/formats/bitshuffle.hpp"
#include "io/formats/library_process.hpp"
#include "pipeline/core/sample_type.hpp"

namespace beamsift::io {

// A part of the dataset: its spectra, polarisation products (IFs) and channels.
using Hdf5Box = std::array<Range, 3>;

// Samples as [spectrum][product][channel]. Their box covers at least the one that was asked for, but only
// that part is sure to be filled.
struct Hdf5Samples {
  Hdf5Box box;
  std::vector<std::byte> bytes;

  // Where a sample lies in `bytes`, counted in samples. The arguments count from the start of the dataset.
  Index offset(Index spectrum, Index product, Index channel) const {
    return ((spectrum - box[0].begin) * box[1].size() + product - box[1].begin) * box[2].size() + channel -
           box[2].begin;
  }
};

struct Hdf5Storage {
  std::array<Index, 3> shape{};  // spectra, products and channels
  std::array<Index, 3> chunk{};  // the same for a chunk; a convenient size to read if there are no chunks
  Index stored_bytes = 0;        // of a sample
  // The type in which reads give the samples. Stored types that SampleType lacks become float32.
  SampleType type = SampleType::float32;
  bool converted = false;    // whether `type` differs from what is stored, in kind or in byte order
  bool bitfield = false;     // HDF5's bitfields do not say whether they are signed
  bool elsewhere = false;    // other files hold the samples
  bool bitshuffled = false;  // bitshuffle is the only filter
  Bitshuffle bitshuffle;
  bool chunks_have_places = false;  // chunks may be read straight from the file, at the library's addresses
  Index address = -1;  // the offset of the samples if they lie in the file as one piece, and otherwise -1

  // The whole chunk that holds `box`.
  Hdf5Box chunk_around(const Hdf5Box& box) const;
  // Decodes as much of a bitshuffled chunk as `box` needs, in the stored type, and leaves room in `samples`
  // to convert it to `type`. `filter_skipped` says that the writer stored this chunk as it was. Returns false
  // if the chunk is damaged.
  [[nodiscard]] bool unshuffle(StoredChunk& packed, bool filter_skipped, const Hdf5Box& box,
                               Hdf5Samples& samples) const;
};

// A box travels between the processes as its six bounds.
inline Message to_message(const Hdf5Box& box) { return std::bit_cast<std::array<Index, 6>>(box); }
inline Hdf5Box box_from(const Message& list) {
  return std::bit_cast<Hdf5Box>(list.get<std::array<Index, 6>>());
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Bitshuffle, element_bytes, block_elements, codec)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Hdf5Storage, shape, chunk, stored_bytes, type, converted, bitfield,
                                   elsewhere, bitshuffled, bitshuffle, chunks_have_places, address)

}  // namespace beamsift::io
