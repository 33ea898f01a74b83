#pragma once

// Reads the header and the raw samples of a Breakthrough Listen HDF5 file.

#include <atomic>
#include <map>
#include <mutex>
#include <optional>

#include "io/file.hpp"
#include "io/formats/hdf5_storage.hpp"
#include "pipeline/core/settings.hpp"

namespace beamsift::io {

// Whether the file has HDF5's signature: at its start, or after a user block of 512, 1024, 2048... bytes.
bool is_hdf5(const File& file);

// The dataset /data of one file, which several threads may read at once. Bitshuffled chunks are decoded on
// the calling thread, and samples that lie in one piece are read there. All other storage is read by the
// library process, one call at a time.
class Hdf5File {
 public:
  // Throws InputError with the cause, or std::system_error if the file cannot be opened.
  explicit Hdf5File(const std::filesystem::path& path);
  ~Hdf5File() { close(); }

  const Hdf5Storage& storage() const { return storage_; }
  // The header with the user's settings applied, but without `sample_type`. Sizes come from the dataset's
  // shape, since the attributes that repeat them may be absent or stale. Throws InputError with the cause.
  Header header(const HeaderSettings& settings) const;

  // Reads `box`, which must be of one product and lie within one chunk. Returns why it could not be read, or
  // an empty string. Throws MemoryError if the library process cannot be started.
  std::string read(const Hdf5Box& box, Hdf5Samples& samples) const;

 private:
  // Where a chunk lies in the file. The search, its overlapping tiles and the cut-outs all read the same
  // chunks, so this is remembered.
  struct ChunkPlace {
    Index address;
    Index size;
    bool filter_skipped;
    std::vector<std::uint32_t> bookmarks;  // as StoredChunk has them
  };
  using ChunkOrigin = std::array<Index, 3>;

  std::optional<ChunkPlace> place_of(const Hdf5Box& box, ChunkOrigin origin) const;
  Message call(const char* name, const Hdf5Box& box = {}, std::vector<std::byte>* bytes = nullptr) const;
  void close() const noexcept;
  bool read_bitshuffled(const Hdf5Box& box, Hdf5Samples& samples) const;
  bool read_in_place(const Hdf5Box& box, Hdf5Samples& samples) const;

  File file_;
  Message handle_;  // the arguments by which the library process knows this file
  Message attributes_;
  Hdf5Storage storage_;
  // Once the library has crashed or hung on this file, it is not asked again, since each try could take
  // seconds.
  mutable std::atomic<bool> library_failed_ = false;
  mutable std::mutex places_mutex_;
  mutable std::map<ChunkOrigin, ChunkPlace> places_;
};

}  // namespace beamsift::io
