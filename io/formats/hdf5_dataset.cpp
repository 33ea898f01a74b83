// The calls to the HDF5 library that read a filterbank. This code runs in the library process.

#include <fcntl.h>
#include <fmt/core.h>

#include <map>
#include <utility>

#include "io/file.hpp"
#include "io/formats/hdf5_id.hpp"
#include "io/formats/hdf5_storage.hpp"

namespace beamsift::io {
namespace {

constexpr H5Z_filter_t kBitshuffleFilter = 32008;
// Each reading thread holds a whole decoded chunk, so larger ones are refused. The value is a judgement.
constexpr Index kMaxChunkBytes = 1024 * kMebibyte;
// A chunk of this size or more is read by the caller, from its address, and a smaller one is sent through the
// socket. The library finds an address by walking the whole index, which only a large chunk repays. No
// measurement of the value is on record.
constexpr Index kLargeChunkBytes = kMebibyte;
constexpr const char* kDamaged = "its /data is damaged";
constexpr const char* kBadChunk = "a chunk is damaged or missing";

using Hdf5Point = std::array<hsize_t, 3>;
// Data without chunks are read in boxes of this shape, which is 4 MiB of floats. The size is a judgement.
constexpr Hdf5Point kUnchunkedReadShape{16, 1, 65536};

// The attribute's value if it is one number or one string, and otherwise null.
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

// The attributes that make a filterbank's header, by name.
Message read_attributes(hid_t dataset) {
  Message attributes;
  for (const char* name : {"tsamp", "fch1", "foff", "tstart", "source_name", "telescope_id", "nfpc", "nbeams",
                           "ibeam", "src_raj", "src_dej", "refdm", "barycentric", "nchans"})
    attributes[name] = read_attribute(dataset, name);
  return attributes;
}

Hdf5Id open_data(hid_t file) {
  if (H5Lexists(file, "data", H5P_DEFAULT) == 0)
    throw InputError("it has no /data, so it is not a filterbank");
  return {H5Dopen2(file, "data", H5P_DEFAULT),
          fmt::format("its /data is damaged, or in a format that came after HDF5 {}.{}, which this build has",
                      H5_VERS_MAJOR, H5_VERS_MINOR)};
}

class Hdf5Dataset {
 public:
  explicit Hdf5Dataset(const std::string& path)
      : file_(H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT), "HDF5 cannot open it"),
        dataset_(open_data(file_)),
        stored_type_(H5Dget_type(dataset_), kDamaged) {
    inspect_type();
    const Hdf5Id properties(H5Dget_create_plist(dataset_), kDamaged);
    inspect_layout(properties);
    inspect_filters(properties);
  }

  Message description() const { return {{"attributes", read_attributes(dataset_)}, {"storage", storage_}}; }

  // Lists where the chunk around `box`, and the next few in time, lie in the file. The list ends at the first
  // that the caller cannot read from there. "skipped" says whether the writer left a chunk unfiltered.
  Message place_chunks(const Hdf5Box& box) const {
    // One call then serves a whole window of Breakthrough Listen's finest product.
    constexpr std::size_t kChunksAtOnce = 16;
    Message places = Message::array();
    for (Hdf5Point origin = origin_of(box);
         std::cmp_less(origin[0], storage_.shape[0]) && places.size() < kChunksAtOnce;
         origin[0] += storage_.chunk[0]) {
      std::uint32_t skipped = 0;
      haddr_t address = HADDR_UNDEF;
      hsize_t size = 0;
      if (H5Dget_chunk_info_by_coord(dataset_, origin.data(), &skipped, &address, &size) < 0 || size == 0 ||
          size != chunk_bytes(origin))
        break;
      places.push_back({{"skipped", skipped != 0}, {"address", address}, {"size", size}});
    }
    return {{"places", places}};
  }

  // Puts the stored chunk around `box` into `packed`, and returns whether the writer left it unfiltered.
  bool read_chunk(const Hdf5Box& box, std::vector<std::byte>& packed) const {
    const Hdf5Point origin = origin_of(box);
    std::uint32_t skipped = 0;
    packed.resize(chunk_bytes(origin));
    if (packed.empty() || H5Dread_chunk(dataset_, H5P_DEFAULT, origin.data(), &skipped, packed.data()) < 0)
      throw InputError(kBadChunk);
    return skipped != 0;
  }

  Hdf5Samples read(const Hdf5Box& box) const {
    Hdf5Samples samples{box, {}};
    if (!(storage_.bitshuffled ? read_bitshuffled(box, samples) : read_filtered(samples)))
      throw InputError(kBadChunk);
    return samples;
  }

 private:
  void inspect_type() {
    const H5T_class_t kind = H5Tget_class(stored_type_);
    const std::size_t size = H5Tget_size(stored_type_);
    // HDF5 converts a bitfield only to another bitfield.
    const bool bitfield = storage_.bitfield = kind == H5T_BITFIELD;
    if ((kind != H5T_FLOAT && kind != H5T_INTEGER && !(bitfield && size <= 2)) || size > 8)
      throw InputError("its samples are not numbers of up to 64 bits");
    const bool is_signed = kind == H5T_INTEGER && H5Tget_sign(stored_type_) == H5T_SGN_2;
    memory_type_ = H5T_NATIVE_FLOAT;
    if (kind != H5T_FLOAT && size == 1) {
      storage_.type = is_signed ? SampleType::int8 : SampleType::uint8;
      memory_type_ = bitfield ? H5T_NATIVE_B8 : is_signed ? H5T_NATIVE_INT8 : H5T_NATIVE_UINT8;
    } else if (kind != H5T_FLOAT && size == 2) {
      storage_.type = is_signed ? SampleType::int16 : SampleType::uint16;
      memory_type_ = bitfield ? H5T_NATIVE_B16 : is_signed ? H5T_NATIVE_INT16 : H5T_NATIVE_UINT16;
    }
    storage_.converted = H5Tequal(stored_type_, memory_type_) <= 0;
    storage_.stored_bytes = static_cast<Index>(size);
  }

  void inspect_layout(hid_t properties) {
    const Hdf5Id space(H5Dget_space(dataset_), kDamaged);
    if (const int rank = H5Sget_simple_extent_ndims(space); rank != 3)
      throw InputError(fmt::format("its /data has {} dimensions, not time, IF and channel", rank));
    Hdf5Point shape{};
    Hdf5Point most{};
    Hdf5Point chunk = kUnchunkedReadShape;
    H5Sget_simple_extent_dims(space, shape.data(), most.data());
    const H5D_layout_t layout = H5Pget_layout(properties);
    chunked_ = layout == H5D_CHUNKED;
    if (chunked_) H5Pget_chunk(properties, 3, chunk.data());
    std::ranges::copy(shape, storage_.shape.begin());
    std::ranges::copy(chunk, storage_.chunk.begin());
    const double bytes = 1.0 * chunk[0] * chunk[1] * chunk[2] * storage_.stored_bytes;
    if (bytes == 0) throw InputError(kDamaged);
    if (bytes > kMaxChunkBytes) throw InputError("its chunks are past the limit of 1 GiB");

    // An address is used only where it can be trusted. Versions of the library differ on whether it counts
    // the user block at the start of the file. Some also give the address of the wrong chunk if an axis after
    // the first can grow.
    hsize_t user_bytes = 0;
    H5Pget_userblock(Hdf5Id(H5Fget_create_plist(file_), kDamaged), &user_bytes);
    H5O_info_t object{};
    H5O_info_t root{};
    H5Oget_info2(dataset_, &object, H5O_INFO_BASIC);
    H5Oget_info2(file_, &root, H5O_INFO_BASIC);
    storage_.elsewhere =
        layout == H5D_VIRTUAL || H5Pget_external_count(properties) > 0 || object.fileno != root.fileno;
    const bool in_place = user_bytes == 0 && !storage_.elsewhere;
    storage_.chunks_have_places =
        in_place && bytes >= kLargeChunkBytes && most[1] == shape[1] && most[2] == shape[2];
    if (const haddr_t address = H5Dget_offset(dataset_); in_place && address != HADDR_UNDEF)
      storage_.address = static_cast<Index>(address);
  }

  void inspect_filters(hid_t properties) {
    const int filters = H5Pget_nfilters(properties);
    for (int i = 0; i < filters; ++i) {
      unsigned values[8] = {};
      std::size_t count = std::size(values);
      const H5Z_filter_t filter = H5Pget_filter2(properties, i, nullptr, &count, values, 0, nullptr, nullptr);
      // Bitshuffle's parameters 2, 3 and 4 are the size of an element, the elements in a block, and the
      // codec.
      if (filter == kBitshuffleFilter && filters == 1) {
        if (values[4] != 0 && values[4] != 2 && values[4] != 3)
          throw InputError(fmt::format("its bitshuffle codec is {}, not none, LZ4 or zstd", values[4]));
        storage_.bitshuffled = true;
        storage_.bitshuffle = {values[2] > 0 ? values[2] : storage_.stored_bytes, values[3],
                               static_cast<Bitshuffle::Codec>(values[4])};
      } else if (H5Zfilter_avail(filter) <= 0) {
        throw InputError(fmt::format("it needs a plugin for HDF5 filter {}; set HDF5_PLUGIN_PATH", filter));
      }
    }
  }

  Hdf5Point origin_of(const Hdf5Box& box) const {
    Hdf5Point origin{};
    std::ranges::transform(storage_.chunk_around(box), origin.begin(), &Range::begin);
    return origin;
  }

  // The stored size of a chunk. It is 0 for a damaged one, and for one that was never written, for which the
  // library would give zeros.
  hsize_t chunk_bytes(const Hdf5Point& origin) const {
    hsize_t size = 0;
    return H5Dget_chunk_storage_size(dataset_, origin.data(), &size) < 0 || size > 2 * kMaxChunkBytes ? 0
                                                                                                      : size;
  }

  // For bitshuffled samples whose type must be converted. Hdf5File decodes the others itself.
  bool read_bitshuffled(const Hdf5Box& box, Hdf5Samples& samples) const {
    std::vector<std::byte> packed;
    const bool skipped = read_chunk(box, packed);
    StoredChunk stored = StoredChunk::in_memory(packed);
    const auto& [spectra, products, channels] = storage_.chunk;
    return storage_.unshuffle(stored, skipped, box, samples) &&
           H5Tconvert(stored_type_, memory_type_, spectra * products * channels, samples.bytes.data(),
                      nullptr, H5P_DEFAULT) >= 0;
  }

  bool read_filtered(Hdf5Samples& samples) const {
    if (chunked_ && chunk_bytes(origin_of(samples.box)) == 0) return false;
    Hdf5Point start{};
    Hdf5Point count{};
    std::ranges::transform(samples.box, start.begin(), &Range::begin);
    std::ranges::transform(samples.box, count.begin(), &Range::size);
    samples.bytes.resize(count[0] * count[1] * count[2] * sample_bytes(storage_.type));
    const Hdf5Id in_file(H5Dget_space(dataset_), kDamaged);
    const Hdf5Id in_memory(H5Screate_simple(3, count.data(), nullptr), kDamaged);
    return H5Sselect_hyperslab(in_file, H5S_SELECT_SET, start.data(), nullptr, count.data(), nullptr) >= 0 &&
           H5Dread(dataset_, memory_type_, in_memory, in_file, H5P_DEFAULT, samples.bytes.data()) >= 0;
  }

  Hdf5Id file_;
  Hdf5Id dataset_;
  Hdf5Id stored_type_;
  hid_t memory_type_ = H5I_INVALID_HID;
  Hdf5Storage storage_;
  bool chunked_ = false;
};

}  // namespace

Message answer_hdf5(const Message& arguments, std::vector<std::byte>& bytes) {
  static std::map<Index, Hdf5Dataset> open;
  // HDF5 prints a stack for each error unless told not to.
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  const std::string call = arguments.at("call");
  const Index handle = arguments.at("handle");
  if (call == "close") {
    open.erase(handle);
    return Message::object();
  }
  // After a crash, the next library process opens the file again, and it must still be the same file.
  const std::string path = arguments.at("path");
  if (!open.contains(handle) && File(path, O_RDONLY).inode() != arguments.at("inode"))
    throw InputError("another file has taken its name");
  const Hdf5Dataset& dataset = open.try_emplace(handle, path).first->second;
  if (call == "open") return dataset.description();
  if (call == "places") return dataset.place_chunks(box_from(arguments.at("box")));
  if (call == "chunk") return {{"skipped", dataset.read_chunk(box_from(arguments.at("box")), bytes)}};
  Hdf5Samples samples = dataset.read(box_from(arguments.at("box")));
  bytes = std::move(samples.bytes);
  return {{"box", to_message(samples.box)}};
}

}  // namespace beamsift::io
