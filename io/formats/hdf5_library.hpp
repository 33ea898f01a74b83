#pragma once

// For the library process only.

#include <hdf5.h>

#include <string>

#include "io/formats/library_process.hpp"

namespace beamsift::io {

// Owns any HDF5 identifier. A failed call's result throws InputError: `failure`, then HDF5's cause.
class Hdf5Id {
 public:
  Hdf5Id(hid_t id, const std::string& failure);
  Hdf5Id(const Hdf5Id&) = delete;
  Hdf5Id& operator=(const Hdf5Id&) = delete;
  ~Hdf5Id() { H5Idec_ref(id_); }

  operator hid_t() const { return id_; }

 private:
  hid_t id_;
};

// Those of a filterbank's attributes that the dataset has as one number or one string, by name.
Message read_attributes(hid_t dataset);

}  // namespace beamsift::io
