#include "io/voltage/recipe_file.hpp"

#include <fmt/format.h>

#include <cstring>
#include <nlohmann/json.hpp>
#include <numbers>

#include "io/formats/hdf5_id.hpp"
#include "io/formats/library_process.hpp"

namespace beamsift::io {
namespace {

constexpr double kDegreesPerRadian = 180 / std::numbers::pi;
// A dataset is read whole. MeerKAT's largest takes 32 MiB, and the limit is a judgement.
constexpr double kMostRecipeBytes = 1 << 30;
constexpr const char* kDelays = "delayinfo/delays";
constexpr const char* kDelayTimes = "delayinfo/time_array";
constexpr const char* kGains = "calinfo/cal_all";
constexpr const char* kBeamRas = "beaminfo/ras";
constexpr const char* kBeamDecs = "beaminfo/decs";
constexpr const char* kBeamNames = "beaminfo/src_names";
constexpr const char* kObsid = "obsinfo/obsid";

using Extents = std::vector<hsize_t>;

// h5py's type for complex numbers. The caller owns the result.
hid_t complex_type() {
  const hid_t type = H5Tcreate(H5T_COMPOUND, sizeof(Complex));
  H5Tinsert(type, "r", offsetof(Complex, re), H5T_NATIVE_FLOAT);
  H5Tinsert(type, "i", offsetof(Complex, im), H5T_NATIVE_FLOAT);
  return type;
}

// One dataset of a recipe, in the library process. Every call throws InputError with the cause.
class RecipeDataset {
 public:
  RecipeDataset(hid_t file, const char* name)
      : name_(name),
        dataset_(H5Dopen2(file, name, H5P_DEFAULT), fmt::format("it has no /{}, as a BFR5 file must", name)),
        type_(H5Dget_type(dataset_), damaged()),
        space_(H5Dget_space(dataset_), damaged()) {
    extents_.resize(std::max(H5Sget_simple_extent_ndims(space_), 0));
    H5Sget_simple_extent_dims(space_, extents_.data(), nullptr);
    auto bytes = static_cast<double>(std::max<std::size_t>(H5Tget_size(type_), sizeof(double)));
    for (const hsize_t extent : extents_) bytes *= static_cast<double>(extent);
    if (bytes > kMostRecipeBytes) throw InputError(fmt::format("its /{} is past the limit of 1 GiB", name));
    if (count() == 0) throw InputError(fmt::format("its /{} is empty", name));
  }

  // Its three extents. `axes` names them for a message.
  const Extents& extents(const char* axes) const {
    if (extents_.size() != 3) throw InputError(fmt::format("its /{} is not {}", name_, axes));
    return extents_;
  }
  // Requires one value for each of so many `things`.
  const RecipeDataset& one_for_each(hsize_t wanted, const char* things) const {
    if (count() != wanted) {
      throw InputError(fmt::format("its /{} has {} values, and its /{} has {} {}", name_, count(), kDelays,
                                   wanted, things));
    }
    return *this;
  }

  std::vector<double> numbers() const { return read<double>(H5T_NATIVE_DOUBLE); }
  std::vector<Complex> complex_numbers() const {
    // HDF5 would skip the members that it cannot match by name.
    if (H5Tget_member_index(type_, "r") < 0 || H5Tget_member_index(type_, "i") < 0)
      throw InputError(fmt::format("its /{} is not complex, with members r and i", name_));
    return read<Complex>(Hdf5Id(complex_type(), damaged()));
  }
  std::vector<std::string> texts() const {
    if (H5Tget_class(type_) != H5T_STRING) throw InputError(fmt::format("its /{} is not text", name_));
    std::vector<std::string> all;
    if (H5Tis_variable_str(type_) > 0) {
      for (char* text : read<char*>(type_)) {
        all.emplace_back(text != nullptr ? text : "");
        H5free_memory(text);
      }
      return all;
    }
    const std::size_t size = H5Tget_size(type_);
    const std::vector<char> letters = read<char>(type_, size);
    for (hsize_t i = 0; i < count(); ++i) {
      std::string& text = all.emplace_back(&letters[i * size], strnlen(&letters[i * size], size));
      text.erase(text.find_last_not_of(' ') + 1);
    }
    return all;
  }

 private:
  std::string damaged() const { return fmt::format("its /{} is damaged", name_); }
  hsize_t count() const { return std::max<hssize_t>(H5Sget_simple_extent_npoints(space_), 0); }

  template <class T>
  std::vector<T> read(hid_t type, std::size_t each = 1) const {
    std::vector<T> values(count() * each);
    if (H5Dread(dataset_, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data()) < 0)
      throw InputError(damaged());
    return values;
  }

  const char* name_;
  Hdf5Id dataset_;
  Hdf5Id type_;
  Hdf5Id space_;
  Extents extents_;
};

void write_dataset(hid_t file, const char* name, hid_t type, const Extents& extents, const void* values) {
  const std::string failure = fmt::format("its /{} cannot be written", name);
  const Hdf5Id links(H5Pcreate(H5P_LINK_CREATE), failure);
  H5Pset_create_intermediate_group(links, 1);
  const Hdf5Id space(H5Screate_simple(static_cast<int>(extents.size()), extents.data(), nullptr), failure);
  const Hdf5Id dataset(H5Dcreate2(file, name, type, space, links, H5P_DEFAULT, H5P_DEFAULT), failure);
  if (H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) < 0) throw InputError(failure);
}

void write_datasets(hid_t file, const Recipe& recipe) {
  const auto size = [](auto count) { return static_cast<hsize_t>(count); };
  const Index beams = std::ssize(recipe.beams);
  const Index times = std::ssize(recipe.times_s);
  for (const auto& [name, count] :
       {std::pair("diminfo/nants", recipe.antennas), std::pair("diminfo/npol", recipe.polarisations),
        std::pair("diminfo/nchan", recipe.channels), std::pair("diminfo/nbeams", beams),
        std::pair("diminfo/ntimes", times)})
    write_dataset(file, name, H5T_NATIVE_INT64, {}, &count);
  std::vector<double> ras;
  std::vector<double> decs;
  std::vector<const char*> names;
  for (const auto& [name, position] : recipe.beams) {
    ras.push_back(position.value().ra_deg / kDegreesPerRadian);
    decs.push_back(position.value().dec_deg / kDegreesPerRadian);
    names.push_back(name.c_str());
  }
  const Hdf5Id text(H5Tcopy(H5T_C_S1), "HDF5 has no type for text");
  H5Tset_size(text, recipe.obsid.size() + 1);
  write_dataset(file, kObsid, text, {}, recipe.obsid.c_str());
  H5Tset_size(text, H5T_VARIABLE);
  write_dataset(file, kBeamNames, text, {size(beams)}, names.data());
  write_dataset(file, kBeamRas, H5T_NATIVE_DOUBLE, {size(beams)}, ras.data());
  write_dataset(file, kBeamDecs, H5T_NATIVE_DOUBLE, {size(beams)}, decs.data());
  write_dataset(file, kDelayTimes, H5T_NATIVE_DOUBLE, {size(times)}, recipe.times_s.data());
  write_dataset(file, kDelays, H5T_NATIVE_DOUBLE, {size(times), size(beams), size(recipe.antennas)},
                recipe.delays_ns.data());
  write_dataset(file, kGains, Hdf5Id(complex_type(), "HDF5 has no type for complex numbers"),
                {size(recipe.channels), size(recipe.polarisations), size(recipe.antennas)},
                recipe.calibration.data());
}

}  // namespace

// The sizes come from the arrays themselves, and /diminfo is not read.
Message describe_recipe(const std::string& path, std::vector<std::byte>& bytes) {
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  const Hdf5Id file(H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT), "HDF5 cannot open it");
  const auto has = [&](const char* name) { return H5Lexists(file, name, H5P_DEFAULT) > 0; };
  const RecipeDataset delays(file, kDelays);
  const RecipeDataset gains(file, kGains);
  const Extents& delay_extents = delays.extents("[time][beam][antenna]");
  const Extents& gain_extents = gains.extents("[channel][polarisation][antenna]");
  if (gain_extents[2] != delay_extents[2]) {
    throw InputError(fmt::format("its /{} has {} antennas, and its /{} has {}", kGains, gain_extents[2],
                                 kDelays, delay_extents[2]));
  }
  const hsize_t beams = delay_extents[1];
  const std::vector<double> delays_ns = delays.numbers();
  const std::vector<Complex> calibration = gains.complex_numbers();
  bytes.clear();
  for (const std::span<const std::byte> part :
       {std::as_bytes(std::span(delays_ns)), std::as_bytes(std::span(calibration))})
    bytes.insert(bytes.end(), part.begin(), part.end());
  return {{"shape", gain_extents},
          {"times", RecipeDataset(file, kDelayTimes).one_for_each(delay_extents[0], "times").numbers()},
          {"ras", RecipeDataset(file, kBeamRas).one_for_each(beams, "beams").numbers()},
          {"decs", RecipeDataset(file, kBeamDecs).one_for_each(beams, "beams").numbers()},
          {"names", has(kBeamNames) ? RecipeDataset(file, kBeamNames).one_for_each(beams, "beams").texts()
                                    : std::vector<std::string>(beams)},
          {"obsid", has(kObsid) ? RecipeDataset(file, kObsid).texts().front() : ""}};
}

Recipe read_recipe(const std::filesystem::path& path) {
  std::error_code error;
  const std::uintmax_t file_bytes = std::filesystem::file_size(path, error);
  if (error) throw InputError(error.message());
  std::vector<std::byte> bytes;
  const Message found = call_library(
      {{"call", "recipe"}, {"path", std::filesystem::absolute(path).string()}, {"bytes", file_bytes}},
      &bytes);
  const Message& shape = found.at("shape");
  Recipe recipe{.obsid = found.at("obsid"),
                .antennas = shape.at(2),
                .polarisations = shape.at(1),
                .channels = shape.at(0),
                .times_s = found.at("times")};
  for (std::size_t beam = 0; beam < found.at("names").size(); ++beam) {
    const double ra_deg = kDegreesPerRadian * found.at("ras").at(beam).get<double>();
    const double dec_deg = kDegreesPerRadian * found.at("decs").at(beam).get<double>();
    Recipe::Beam& own = recipe.beams.emplace_back(Recipe::Beam{found.at("names").at(beam), std::nullopt});
    if (std::abs(ra_deg) <= 360 && std::abs(dec_deg) <= 90)
      own.position = {ra_deg - 360 * std::floor(ra_deg / 360), dec_deg};
  }
  recipe.delays_ns.resize(recipe.times_s.size() * recipe.beams.size() * recipe.antennas);
  recipe.calibration.resize(recipe.channels * recipe.polarisations * recipe.antennas);
  const std::size_t delay_bytes = std::span(recipe.delays_ns).size_bytes();
  std::memcpy(recipe.delays_ns.data(), bytes.data(), delay_bytes);
  std::memcpy(recipe.calibration.data(), bytes.data() + delay_bytes,
              std::span(recipe.calibration).size_bytes());
  return recipe;
}

void write_recipe(const std::filesystem::path& path, const Recipe& recipe) try {
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  const std::filesystem::path partial = path.string() + ".part";
  {
    const Hdf5Id file(H5Fcreate(partial.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT),
                      "HDF5 cannot create it");
    write_datasets(file, recipe);
    if (H5Fflush(file, H5F_SCOPE_GLOBAL) < 0) throw InputError("HDF5 cannot write it");
  }
  std::filesystem::rename(partial, path);
} catch (const InputError& error) {
  throw std::runtime_error(fmt::format("{}: {}", path.string(), error.what()));
}

}  // namespace beamsift::io
