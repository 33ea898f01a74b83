#include "io/formats/hdf5_storage.hpp"

namespace beamsift::io {

Hdf5Box Hdf5Storage::chunk_around(const Hdf5Box& box) const {
  Hdf5Box whole;
  for (int axis = 0; axis < 3; ++axis) whole[axis] = box[axis].blocks(chunk[axis]).scaled(chunk[axis]);
  return whole;
}

bool Hdf5Storage::unshuffle(StoredChunk& packed, bool filter_skipped, const Hdf5Box& box,
                            Hdf5Samples& samples) const {
  const Index elements = chunk[0] * chunk[1] * chunk[2];
  samples.box = chunk_around(box);
  samples.bytes.resize(elements * std::max(stored_bytes, sample_bytes(type)));
  const std::span<std::byte> raw = std::span(samples.bytes).first(elements * stored_bytes);
  if (filter_skipped) return packed.size == std::ssize(raw) && packed.read(0, raw);
  const Range wanted{samples.offset(box[0].begin, box[1].begin, box[2].begin),
                     samples.offset(box[0].end - 1, box[1].end - 1, box[2].end)};
  return decode_bitshuffle(bitshuffle, packed, wanted.scaled(stored_bytes).blocks(bitshuffle.element_bytes),
                           raw);
}

}  // namespace beamsift::io
