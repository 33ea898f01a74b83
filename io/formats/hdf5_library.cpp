#include "io/formats/hdf5_library.hpp"

#include <fmt/core.h>

namespace beamsift::io {
namespace {

// Null if it is neither.
Message read_attribute(hid_t dataset, const char* name) {
  const std::string failure = fmt::format("its {} is damaged", name);
  const htri_t exists = H5Aexists(dataset, name);
  if (exists < 0) throw InputError("its attributes are damaged");
  if (exists == 0) return {};
  const Hdf5Id attribute(H5Aopen(dataset, name, H5P_DEFAULT), failure);
  const Hdf5Id type(H5Aget_type(attribute), failure);
  if (H5Sget_simple_extent_npoints(Hdf5Id(H5Aget_space(attribute), failure)) != 1) return {};
  if (H5Tget_class(type) != H5T_STRING) {
    double value = 0;
    return H5Aread(attribute, H5T_NATIVE_DOUBLE, &value) < 0 ? Message() : Message(value);
  }
  if (H5Tis_variable_str(type) > 0) {
    char* text = nullptr;
    if (H5Aread(attribute, type, static_cast<void*>(&text)) < 0 || text == nullptr) return {};
    const std::unique_ptr<char, decltype(&H5free_memory)> owner(text, H5free_memory);
    return std::string(text);
  }
  std::string text(H5Aget_storage_size(attribute), '\0');
  if (text.size() != H5Tget_size(type) || H5Aread(attribute, type, text.data()) < 0) return {};
  return text.substr(0, text.find('\0'));
}

}  // namespace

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

Message read_attributes(hid_t dataset) {
  Message attributes;
  for (const char* name : {"tsamp", "fch1", "foff", "tstart", "source_name", "telescope_id", "nfpc", "nbeams",
                           "ibeam", "src_raj", "src_dej", "refdm", "barycentric", "nchans"})
    attributes[name] = read_attribute(dataset, name);
  return attributes;
}

}  // namespace beamsift::io
