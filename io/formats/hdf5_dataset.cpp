#include "io/formats/hdf5_dataset.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include "pipeline/data/errors.hpp"

namespace beamsift::io {
namespace {

constexpr H5Z_filter_t kBitshuffleFilter = 32008;
constexpr Index kMaxChunkBytes = 1024 * kMebibyte;
// The library finds a chunk's address by walking the whole index, which only a large chunk repays.
constexpr Index kLargeChunkBytes = kMebibyte;
constexpr const char* kDamaged = "its /data is damaged";

}  // namespace

Hdf5Dataset::Hdf5Dataset(const std::filesystem::path& path)
    : file_(H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT), "HDF5 cannot open it"),
      bytes_(path, O_RDONLY),
      dataset_(H5Dopen2(file_, "data", H5P_DEFAULT), "it has no /data, so it is not a filterbank"),
      stored_type_(H5Dget_type(dataset_), kDamaged) {
  const H5T_class_t kind = H5Tget_class(stored_type_);
  const std::size_t size = H5Tget_size(stored_type_);
  // HDF5 converts a bitfield only to another bitfield.
  const bool bitfield = kind == H5T_BITFIELD;
  if ((kind != H5T_FLOAT && kind != H5T_INTEGER && !(bitfield && size <= 2)) || size > 8) {
    throw InputError("its samples are not numbers of up to 64 bits");
  }
  const bool is_signed = kind == H5T_INTEGER && H5Tget_sign(stored_type_) == H5T_SGN_2;
  memory_type_ = H5T_NATIVE_FLOAT;
  if (kind != H5T_FLOAT && size == 1) {
    type_ = is_signed ? SampleType::int8 : SampleType::uint8;
    memory_type_ = bitfield ? H5T_NATIVE_B8 : is_signed ? H5T_NATIVE_INT8 : H5T_NATIVE_UINT8;
  } else if (kind != H5T_FLOAT && size == 2) {
    type_ = is_signed ? SampleType::int16 : SampleType::uint16;
    memory_type_ = bitfield ? H5T_NATIVE_B16 : is_signed ? H5T_NATIVE_INT16 : H5T_NATIVE_UINT16;
  }
  converted_ = H5Tequal(stored_type_, memory_type_) <= 0;
  stored_bytes_ = static_cast<Index>(size);
  inspect_storage();
}

void Hdf5Dataset::inspect_storage() {
  const Hdf5Id properties(H5Dget_create_plist(dataset_), kDamaged);
  hsize_t shape[3] = {16, 1, 65536};
  if (H5Pget_layout(properties) == H5D_CHUNKED) H5Pget_chunk(properties, 3, shape);
  std::ranges::copy(shape, chunk_.begin());
  if (1.0 * chunk_[0] * chunk_[1] * chunk_[2] * stored_bytes_ > kMaxChunkBytes) {
    throw InputError("its chunks are past the limit of 1 GiB");
  }
  // Versions of the library differ on whether an address counts the user block.
  hsize_t user_bytes = 0;
  H5Pget_userblock(Hdf5Id(H5Fget_create_plist(file_), kDamaged), &user_bytes);
  read_in_place_ = user_bytes == 0 && chunk_[0] * chunk_[1] * chunk_[2] * stored_bytes_ >= kLargeChunkBytes;

  const int filters = H5Pget_nfilters(properties);
  for (int i = 0; i < filters; ++i) {
    unsigned values[8] = {};
    std::size_t count = std::size(values);
    const H5Z_filter_t filter = H5Pget_filter2(properties, i, nullptr, &count, values, 0, nullptr, nullptr);
    if (filter == kBitshuffleFilter && filters == 1) {
      if (values[4] != 0 && values[4] != 2 && values[4] != 3) {
        throw InputError(fmt::format("its bitshuffle codec is {}, not none, LZ4 or zstd", values[4]));
      }
      bitshuffle_ = {values[2] > 0 ? values[2] : stored_bytes_, values[3],
                     static_cast<Bitshuffle::Codec>(values[4])};
    } else if (H5Zfilter_avail(filter) <= 0) {
      throw InputError(fmt::format("it needs a plugin for HDF5 filter {}; set HDF5_PLUGIN_PATH", filter));
    }
  }
}

bool Hdf5Dataset::fetch_chunk(const hsize_t* origin, std::vector<std::byte>& packed,
                              std::uint32_t& skipped_filters) const {
  auto lock = lock_hdf5();
  hsize_t size = 0;
  if (H5Dget_chunk_storage_size(dataset_, origin, &size) < 0 || size == 0 || size > 2 * kMaxChunkBytes)
    return false;
  packed.resize(size);
  if (!read_in_place_)
    return H5Dread_chunk(dataset_, H5P_DEFAULT, origin, &skipped_filters, packed.data()) >= 0;
  haddr_t address = HADDR_UNDEF;
  if (H5Dget_chunk_info_by_coord(dataset_, origin, &skipped_filters, &address, &size) < 0) return false;
  lock.unlock();
  return bytes_.read_at(static_cast<Index>(address), packed);
}

bool Hdf5Dataset::read_bitshuffled(const Box& box, Samples& samples) const {
  hsize_t origin[3];
  Index elements = 1;
  for (int axis = 0; axis < 3; ++axis) {
    samples.box[axis] = box[axis].blocks(chunk_[axis]).scaled(chunk_[axis]);
    origin[axis] = samples.box[axis].begin;
    elements *= chunk_[axis];
  }
  thread_local std::vector<std::byte> packed;
  std::uint32_t skipped_filters = 0;
  if (!fetch_chunk(origin, packed, skipped_filters)) return false;

  samples.bytes.resize(elements * std::max(stored_bytes_, sample_bytes(type_)));
  const std::span<std::byte> raw = std::span(samples.bytes).first(elements * stored_bytes_);
  const Range wanted{samples.offset(box[0].begin, box[1].begin, box[2].begin),
                     samples.offset(box[0].end - 1, box[1].end - 1, box[2].end)};
  if (skipped_filters != 0) {
    if (packed.size() != raw.size()) return false;
    std::ranges::copy(packed, raw.begin());
  } else if (!decode_bitshuffle(*bitshuffle_, packed,
                                wanted.scaled(stored_bytes_).blocks(bitshuffle_->element_bytes), raw)) {
    return false;
  }
  if (!converted_) return true;
  const auto lock = lock_hdf5();
  return H5Tconvert(stored_type_, memory_type_, elements, samples.bytes.data(), nullptr, H5P_DEFAULT) >= 0;
}

bool Hdf5Dataset::read(const Box& box, Samples& samples) const {
  if (bitshuffle_) return read_bitshuffled(box, samples);
  hsize_t start[3];
  hsize_t count[3];
  for (int axis = 0; axis < 3; ++axis) {
    start[axis] = box[axis].begin;
    count[axis] = box[axis].size();
  }
  samples.box = box;
  samples.bytes.resize(count[0] * count[1] * count[2] * sample_bytes(type_));
  const auto lock = lock_hdf5();
  const Hdf5Id in_file(H5Dget_space(dataset_), kDamaged);
  const Hdf5Id in_memory(H5Screate_simple(3, count, nullptr), kDamaged);
  return H5Sselect_hyperslab(in_file, H5S_SELECT_SET, start, nullptr, count, nullptr) >= 0 &&
         H5Dread(dataset_, memory_type_, in_memory, in_file, H5P_DEFAULT, samples.bytes.data()) >= 0;
}

}  // namespace beamsift::io
