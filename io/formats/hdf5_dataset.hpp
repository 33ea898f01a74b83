#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <vector>

#include "io/file.hpp"
#include "io/formats/bitshuffle.hpp"
#include "io/formats/hdf5_library.hpp"
#include "pipeline/data/sample_type.hpp"

namespace beamsift::io {

// The /data of an HDF5 file, read a box at a time from any thread. Bitshuffled chunks are fetched raw
// and decoded outside the library's lock; any other storage goes through the library.
class Hdf5Dataset {
 public:
  using Box = std::array<Range, 3>;  // time, IF, channel

  // Samples of type() that cover at least the box asked for.
  struct Samples {
    Box box;
    std::vector<std::byte> bytes;

    Index offset(Index spectrum, Index product, Index channel) const {
      return ((spectrum - box[0].begin) * box[1].size() + product - box[1].begin) * box[2].size() + channel -
             box[2].begin;
    }
  };

  explicit Hdf5Dataset(const std::filesystem::path& path);

  hid_t id() const { return dataset_; }
  // Types that the buffer does not hold are converted to float32.
  SampleType type() const { return type_; }
  // The storage's chunks, or a convenient size if it has none.
  const std::array<Index, 3>& chunk() const { return chunk_; }

  // `box` lies in one chunk. False if that is damaged, or is bitshuffled and was never written.
  [[nodiscard]] bool read(const Box& box, Samples& samples) const;

 private:
  void inspect_storage();
  bool fetch_chunk(const hsize_t* origin, std::vector<std::byte>& packed,
                   std::uint32_t& skipped_filters) const;
  bool read_bitshuffled(const Box& box, Samples& samples) const;

  Hdf5Id file_;
  File bytes_;
  Hdf5Id dataset_;
  Hdf5Id stored_type_;
  Index stored_bytes_ = 0;
  SampleType type_ = SampleType::float32;
  hid_t memory_type_ = H5I_INVALID_HID;
  bool converted_ = false;
  bool read_in_place_ = false;
  std::array<Index, 3> chunk_{};
  std::optional<Bitshuffle> bitshuffle_;
};

}  // namespace beamsift::io
