#pragma once

// What all the code that calls the HDF5 library shares.

#include <hdf5.h>

#include <string>

#include "pipeline/core/errors.hpp"

namespace beamsift::io {

// Owns an HDF5 identifier of any kind. Given the result of a failed call, it throws InputError with `failure`
// and then HDF5's own cause.
class Hdf5Id {
 public:
  Hdf5Id(hid_t id, const std::string& failure) : id_(id) {
    if (id >= 0) return;
    std::string cause;
    const auto innermost = [](unsigned depth, const H5E_error2_t* error, void* out) -> herr_t {
      if (depth == 0 && error->desc != nullptr) *static_cast<std::string*>(out) = error->desc;
      return 0;
    };
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, innermost, &cause);
    throw InputError(failure + " (" + cause.substr(0, cause.find('\n')) + ")");
  }
  Hdf5Id(const Hdf5Id&) = delete;
  Hdf5Id& operator=(const Hdf5Id&) = delete;
  ~Hdf5Id() { H5Idec_ref(id_); }

  operator hid_t() const { return id_; }

 private:
  hid_t id_;
};

}  // namespace beamsift::io
