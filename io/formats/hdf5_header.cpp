#include "io/formats/hdf5_header.hpp"

#include <fmt/core.h>

#include <memory>

#include "io/formats/hdf5_library.hpp"
#include "pipeline/data/errors.hpp"

namespace beamsift::io {
namespace {

bool holds_one_value(hid_t attribute) {
  return H5Sget_simple_extent_npoints(Hdf5Id(H5Aget_space(attribute), "an attribute is damaged")) == 1;
}

std::optional<double> read_number(hid_t dataset, const char* name) {
  if (H5Aexists(dataset, name) <= 0) return std::nullopt;
  const Hdf5Id attribute(H5Aopen(dataset, name, H5P_DEFAULT), fmt::format("its {} is damaged", name));
  double value = 0;
  if (!holds_one_value(attribute) || H5Aread(attribute, H5T_NATIVE_DOUBLE, &value) < 0) return std::nullopt;
  return value;
}

std::optional<Index> read_integer(hid_t dataset, const char* name) {
  const std::optional<double> value = read_number(dataset, name);
  if (!value || !(std::abs(*value) <= kMaxChannels)) return std::nullopt;
  return static_cast<Index>(*value);
}

std::string read_text(hid_t dataset, const char* name) {
  if (H5Aexists(dataset, name) <= 0) return {};
  const std::string failure = fmt::format("its {} is damaged", name);
  const Hdf5Id attribute(H5Aopen(dataset, name, H5P_DEFAULT), failure);
  const Hdf5Id type(H5Aget_type(attribute), failure);
  if (H5Tget_class(type) != H5T_STRING || !holds_one_value(attribute)) return {};
  if (H5Tis_variable_str(type) > 0) {
    char* text = nullptr;
    if (H5Aread(attribute, type, static_cast<void*>(&text)) < 0 || text == nullptr) return {};
    const std::unique_ptr<char, decltype(&H5free_memory)> owner(text, H5free_memory);
    return text;
  }
  std::string text(H5Aget_storage_size(attribute), '\0');
  if (text.size() != H5Tget_size(type) || H5Aread(attribute, type, text.data()) < 0) return {};
  return text.substr(0, text.find('\0'));
}

}  // namespace

Header read_hdf5_header(hid_t dataset) {
  const auto lock = lock_hdf5();
  const Hdf5Id space(H5Dget_space(dataset), "its /data is damaged");
  if (const int rank = H5Sget_simple_extent_ndims(space); rank != 3) {
    throw InputError(fmt::format("its /data has {} dimensions, not time, IF and channel", rank));
  }
  hsize_t shape[3] = {};
  H5Sget_simple_extent_dims(space, shape, nullptr);
  const auto required = [&](const char* name) {
    const std::optional<double> value = read_number(dataset, name);
    if (!value) throw InputError(fmt::format("its /data has no numeric attribute {}", name));
    return *value;
  };

  Header header;
  header.format = "hdf5";
  header.spectra = static_cast<Index>(shape[0]);
  header.polarisations = static_cast<Index>(shape[1]);
  header.channels = static_cast<Index>(shape[2]);
  header.bits = 8 * static_cast<Index>(H5Tget_size(Hdf5Id(H5Dget_type(dataset), "its /data is damaged")));
  header.spectrum_s = required("tsamp");
  header.first_channel_mhz = required("fch1");
  header.channel_step_mhz = required("foff");
  header.start_mjd = read_number(dataset, "tstart").value_or(0);
  header.source = read_text(dataset, "source_name");
  header.telescope_id = read_integer(dataset, "telescope_id");
  header.coarse_size = read_integer(dataset, "nfpc").value_or(0);
  header.beam_count = read_integer(dataset, "nbeams").value_or(0);
  if (const Index number = read_integer(dataset, "ibeam").value_or(-1); number >= 0)
    header.beam_number = number;
  if (const std::optional<double> hours = read_number(dataset, "src_raj")) header.ra_deg = 15 * *hours;
  header.dec_deg = read_number(dataset, "src_dej");
  if (header.spectra == 0) throw InputError("it has a header, but no spectra");
  validate(header);
  return header;
}

}  // namespace beamsift::io
