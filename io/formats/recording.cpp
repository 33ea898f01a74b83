#include "io/formats/recording.hpp"

#include <spdlog/spdlog.h>

#include "io/formats/open.hpp"
#include "io/formats/packed_source.hpp"
#include "io/sources/converted_source.hpp"
#include "io/sources/joined_source.hpp"
#include "io/sources/redispersed_source.hpp"
#include "pipeline/core/errors.hpp"

namespace beamsift::io {
namespace {

std::shared_ptr<Source> join_parts(const std::vector<OpenRecording::Part>& parts,
                                   const HeaderSettings& placing) {
  std::vector<std::shared_ptr<Source>> sources;
  for (const OpenRecording::Part& part : parts) {
    if (part.source && !sources.empty()) mend_seam(*sources.back(), *part.source);
    if (part.source) sources.push_back(part.source);
  }
  give_one_sample_type(sources);
  auto joined = std::make_shared<JoinedSource>(sources.front());
  for (std::size_t i = 1; i < sources.size(); ++i) {
    try {
      const std::string caution = joined->add(sources[i]);
      if (!caution.empty()) spdlog::warn("{}: {}", parts[i].path.string(), caution);
    } catch (const InputError& error) {
      throw InputError(
          fmt::format("{} does not continue this observation: {}", parts[i].path.string(), error.what()));
    }
  }
  joined->overrule(placing);
  return joined;
}

}  // namespace

OpenRecording open_recording(const std::vector<std::filesystem::path>& files,
                             const SampleSettings& settings) {
  SampleSettings each = settings;
  HeaderSettings placing;
  if (files.size() > 1) {
    std::swap(placing.start_mjd, each.header.start_mjd);
    std::swap(placing.first_channel_mhz, each.header.first_channel_mhz);
  }
  OpenRecording recording;
  for (const std::filesystem::path& file : files) {
    OpenRecording::Part& part = recording.parts.emplace_back(OpenRecording::Part{file, nullptr});
    try {
      part.source = open_source(file, each);
    } catch (const InputError& error) {
      recording.errors.push_back(fmt::format("{}: {}", file.string(), error.what()));
      recording.lacked_resources |= dynamic_cast<const MemoryError*>(&error) != nullptr;
    }
  }
  std::ranges::stable_sort(recording.parts, {}, [](const OpenRecording::Part& part) {
    if (!part.source) return std::pair<double, double>(INFINITY, 0);
    const Header& header = part.source->header();
    return std::pair(header.start_mjd, header.first_channel_mhz / header.channel_step_mhz);
  });
  const OpenRecording::Part& first = recording.parts.front();
  if (!first.source) return recording;
  std::string culprit;
  try {
    std::shared_ptr<Source> stored = files.size() > 1 ? join_parts(recording.parts, placing) : first.source;
    culprit = first.path.string() + ": ";
    recording.source = redispersed(std::move(stored));
  } catch (const InputError& error) {
    recording.errors.push_back(culprit + error.what());
  }
  return recording;
}

}  // namespace beamsift::io
