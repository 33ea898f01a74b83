#include "io/formats/hdf5_library.hpp"

#include "pipeline/data/errors.hpp"

namespace beamsift::io {

std::unique_lock<std::recursive_mutex> lock_hdf5() {
  static std::recursive_mutex mutex;
  std::unique_lock lock(mutex);
  // HDF5 prints a stack for each error unless told not to, in each thread.
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  return lock;
}

Hdf5Id::Hdf5Id(hid_t id, const std::string& failure) : id_(id) {
  if (id >= 0) return;
  std::string cause;
  const auto innermost = [](unsigned depth, const H5E_error2_t* error, void* out) -> herr_t {
    if (depth == 0 && error->desc != nullptr) *static_cast<std::string*>(out) = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, innermost, &cause);
  throw InputError(failure + " (" + cause.substr(0, cause.find('\n')) + ")");
}

Hdf5Id::~Hdf5Id() {
  const auto lock = lock_hdf5();
  H5Idec_ref(id_);
}

}  // namespace beamsift::io
