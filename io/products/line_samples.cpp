#include "io/products/line_samples.hpp"

#include <fmt/core.h>

#include "io/formats/open.hpp"
#include "io/products/cutout_store.hpp"
#include "pipeline/data/errors.hpp"
#include "pipeline/data/joined_source.hpp"

namespace beamsift::io {
namespace {

std::unique_ptr<Source> reopen(const std::vector<std::filesystem::path>& files,
                               const LoggedObservation& observation) {
  std::multimap<double, std::unique_ptr<Source>> parts;
  for (const std::filesystem::path& file : files) {
    std::unique_ptr<Source> part = open_source(file, observation.samples);
    const double start_mjd = part->header().start_mjd;
    parts.emplace(start_mjd, std::move(part));
  }
  auto joined = std::make_unique<JoinedSource>(std::move(parts.extract(parts.begin()).mapped()));
  for (auto& [start_mjd, part] : parts) joined->append(std::move(part));
  Header logged = observation.header;
  logged.sample_type = joined->header().sample_type;
  require_simultaneous(logged, joined->header());
  return joined;
}

}  // namespace

std::unique_ptr<Source> open_cutout(const std::filesystem::path& directory, const std::string& id) {
  const std::filesystem::path path = cutout_path(directory, id);
  return std::filesystem::exists(path) ? open_source(path, {.is_signed = false}) : nullptr;
}

LineSamples open_samples(const std::filesystem::path& directory, const LoggedObservation& observation,
                         const LoggedLine& line) {
  if (std::unique_ptr<Source> cutout = open_cutout(directory, line.id))
    return {{std::filesystem::absolute(cutout_path(directory, line.id))}, std::move(cutout)};
  if (line.verdict == "injection") throw InputError("it was injected, so no file has it");
  const std::vector<std::filesystem::path> files = observation.files_of(observation.place_of(line));
  if (files.empty()) throw InputError("it came from a stream, and has no cut-out");
  try {
    return {files, reopen(files, observation)};
  } catch (const InputError& error) {
    throw InputError(fmt::format("it has no cut-out, and {} is not as it was searched: {}",
                                 files.front().string(), error.what()));
  }
}

}  // namespace beamsift::io
