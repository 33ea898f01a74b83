#include "io/voltage/open_voltages.hpp"

#include <fcntl.h>
#include <spdlog/spdlog.h>

#include "io/formats/hdf5_file.hpp"
#include "io/sources/overruling.hpp"
#include "io/voltage/raw_recording.hpp"
#include "io/voltage/recipe_file.hpp"

namespace beamsift::io {
namespace {

// Headers may round TBIN and OBSBW to a few digits. The share is a judgement.
constexpr double kMostRateError = 0.01;

bool may_be_recipe(const std::filesystem::path& path) try {
  return names_recipe(path) || (std::filesystem::is_regular_file(path) && is_hdf5(File(path, O_RDONLY)));
} catch (const std::system_error&) {
  return false;
}

Header header_of_beams(const std::string& name, const VoltageHeader& voltages,
                       const SampleSettings& settings) {
  const double oversampling = 1e-6 / std::abs(voltages.coarse_mhz() * voltages.sample_s);
  if (std::abs(oversampling - 1) > kMostRateError) {
    spdlog::warn(
        "{}: TBIN makes its coarse channels {:.4g} times as wide as OBSBW does, which is the one believed",
        name, oversampling);
  }
  Header header = formed_header(voltages, settings.voltages);
  overrule(header, settings.header);
  validate(header);
  if (const std::string caution = drop_impossible_position(header); !caution.empty())
    spdlog::warn("{}: {}", name, caution);
  return header;
}

Recipe recipe_at(const std::filesystem::path& path, const VoltageHeader& voltages,
                 const VoltageSettings& settings) {
  if (std::error_code unknown; !std::filesystem::exists(path, unknown) && path != settings.recipe) {
    throw InputError(fmt::format("it has {} antennas, and so needs a recipe; give --recipe, or put one at {}",
                                 voltages.antennas, path.string()));
  }
  try {
    return read_recipe(path);
  } catch (const MemoryError&) {
    throw;
  } catch (const InputError& error) {
    throw InputError(fmt::format("its recipe {}: {}", path.string(), error.what()));
  }
}

}  // namespace

bool holds_voltages(const std::vector<std::filesystem::path>& files) {
  return std::ranges::any_of(files, is_raw);
}

std::optional<std::filesystem::path> recipe_for(const std::filesystem::path& raw,
                                                const VoltageSettings& settings) try {
  std::error_code unknown;
  if (!settings.recipe.empty() && !std::filesystem::is_directory(settings.recipe, unknown))
    return settings.recipe;
  if (!is_raw(raw)) return std::nullopt;
  const VoltageHeader header = RawHeader(File(raw, O_RDONLY), 0).voltages();
  const std::filesystem::path folder =
      settings.recipe.empty() ? raw.parent_path() : std::filesystem::path(settings.recipe);
  std::filesystem::path path = folder / (raw_stem(raw).value_or(raw.stem()).filename().string() + ".bfr5");
  if (!std::filesystem::exists(path, unknown) && !header.obsid.empty()) {
    // A header's text must not lead out of the folder.
    std::string name = header.obsid;
    std::ranges::replace_if(
        name, [](char letter) { return letter == ':' || letter == '/' || letter == '\0'; }, '-');
    path = folder / (name + ".bfr5");
  }
  return header.antennas > 1 || std::filesystem::exists(path, unknown) ? std::optional(path) : std::nullopt;
} catch (const std::runtime_error&) {
  return std::nullopt;
}

OpenVoltages open_voltages(std::vector<std::filesystem::path> files, const SampleSettings& settings) {
  std::optional<std::filesystem::path> recipe;
  if (files.size() > 1 && may_be_recipe(files.back())) {
    recipe = files.back();
    files.pop_back();
  }
  OpenVoltages open{.paths = files, .opened = std::vector<bool>(files.size())};
  try {
    const auto recording = std::make_shared<RawRecording>(files);
    open.errors = recording->faults();
    if (recording->empty()) return open;
    open.paths = recording->used_paths();
    std::fill_n(open.opened.begin(), open.paths.size(), true);
    std::ranges::copy_if(files, std::back_inserter(open.paths), [&](const std::filesystem::path& file) {
      return std::ranges::count(open.paths, file) == 0;
    });
    open.opened.resize(open.paths.size());
    if (!recipe) recipe = recipe_for(open.paths.front(), settings.voltages);
    if (std::error_code unknown; recipe && std::filesystem::is_regular_file(*recipe, unknown)) {
      open.paths.push_back(*recipe);
      open.opened.push_back(true);
    }

    const VoltageHeader& voltages = recording->header();
    Recipe beams = recipe ? recipe_at(*recipe, voltages, settings.voltages) : single_dish_recipe(voltages);
    const auto forming =
        std::make_shared<Beamforming>(recording, header_of_beams(open.paths.front(), voltages, settings),
                                      settings.voltages.integrate, std::move(beams));
    open.channeliser = std::make_shared<HostChanneliser>(forming);
    for (Index beam = 0; beam < forming->beams(); ++beam)
      open.beams.push_back(std::make_shared<FormedBeam>(open.channeliser, beam));
  } catch (const InputError& error) {
    open.errors.push_back(fmt::format("{}: {}", open.paths.front().string(), error.what()));
    open.lacked_resources = dynamic_cast<const MemoryError*>(&error) != nullptr;
  }
  return open;
}

}  // namespace beamsift::io
