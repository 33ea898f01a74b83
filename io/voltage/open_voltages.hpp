#pragma once

// Opens a recording of voltages together with its recipe, as the beams that a search reads.

#include <filesystem>

#include "pipeline/voltage/host_beams.hpp"

namespace beamsift::io {

// Whether any of the files is GUPPI RAW, so that they are to be opened with open_voltages().
bool holds_voltages(const std::vector<std::filesystem::path>& files);

// Whether a file has a recipe's name, which ends in .bfr5.
inline bool names_recipe(const std::filesystem::path& path) { return path.extension() == ".bfr5"; }

// The recipe for a RAW file. It is the file that the settings name. Otherwise it is STEM.bfr5 or OBSID.bfr5,
// in the folder that they name or beside the file. Returns nothing for one antenna that has none, and for a
// file whose header cannot be read. For an array that has none, it returns the path at which one is expected.
std::optional<std::filesystem::path> recipe_for(const std::filesystem::path& raw,
                                                const VoltageSettings& settings);

struct OpenVoltages {
  // The RAW files in order of time, then those that could not be used, and last the recipe if there is one.
  std::vector<std::filesystem::path> paths;
  std::vector<bool> opened;                            // for each of `paths`
  std::shared_ptr<const HostChanneliser> channeliser;  // null if no beam can be formed
  std::vector<std::shared_ptr<Source>> beams;          // empty then
  std::vector<std::string> errors;                     // each names its file
  bool lacked_resources = false;                       // descriptors or memory ran out
};

// Opens the RAW files of one recording, in any order. If the last file is HDF5 it is their recipe, so an
// earlier result's `paths` open the same beams again. A fault goes into `errors`, and is not thrown.
OpenVoltages open_voltages(std::vector<std::filesystem::path> files, const SampleSettings& settings);

}  // namespace beamsift::io
