#pragma once

#include <atomic>

#include "io/file.hpp"
#include "io/formats/hdf5_storage.hpp"
#include "pipeline/core/settings.hpp"

namespace beamsift::io {

// Whether it has HDF5's signature, which a user block may come before.
bool is_hdf5(const File& file);

// The /data of a Breakthrough Listen file, read a box at a time from any thread. Bitshuffled chunks are
// decoded here, and samples that lie in one piece are read here. All else comes through the library process.
class Hdf5File {
 public:
  // Throws InputError with the cause.
  explicit Hdf5File(const std::filesystem::path& path);
  ~Hdf5File() { close(); }

  const Hdf5Storage& storage() const { return storage_; }
  // Without `sample_type`. Sizes come from the shape, since the attributes that repeat them may be absent or
  // stale. Throws InputError with the cause.
  Header header(const HeaderSettings& settings) const;

  // `box` is of one product, and lies in one chunk. Returns why it could not be read, or nothing.
  std::string read(const Hdf5Box& box, Hdf5Samples& samples) const;

 private:
  Message call(const char* name, const Hdf5Box& box = {}, std::vector<std::byte>* bytes = nullptr) const;
  void close() const noexcept;
  bool read_bitshuffled(const Hdf5Box& box, Hdf5Samples& samples) const;
  bool read_in_place(const Hdf5Box& box, Hdf5Samples& samples) const;

  File file_;
  Message handle_;
  Message attributes_;
  Hdf5Storage storage_;
  // Each further try could take seconds.
  mutable std::atomic<bool> library_failed_ = false;
};

}  // namespace beamsift::io
