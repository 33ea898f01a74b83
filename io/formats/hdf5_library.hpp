#pragma once

#include <hdf5.h>

#include <mutex>
#include <string>

namespace beamsift::io {

// The HDF5 library is not safe to enter from two threads. Hold this around every call.
std::unique_lock<std::recursive_mutex> lock_hdf5();

// Owns any HDF5 identifier. A failed call's result throws InputError: `failure`, then HDF5's cause.
class Hdf5Id {
 public:
  Hdf5Id(hid_t id, const std::string& failure);
  Hdf5Id(const Hdf5Id&) = delete;
  Hdf5Id& operator=(const Hdf5Id&) = delete;
  ~Hdf5Id();

  operator hid_t() const { return id_; }

 private:
  hid_t id_;
};

}  // namespace beamsift::io
