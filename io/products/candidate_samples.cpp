#include "io/products/candidate_samples.hpp"

#include <fmt/core.h>

#include "io/formats/open.hpp"
#include "io/formats/recording.hpp"
#include "io/logs/repeats.hpp"
#include "io/logs/searched_files.hpp"
#include "io/products/cutouts.hpp"
#include "io/voltage/open_voltages.hpp"
#include "pipeline/core/errors.hpp"

namespace beamsift::io {
namespace {

// A signal has one cut-out, however many searches of the same data found it. Returns the id that the cut-out
// is named by, or the candidate's own if there is none.
std::string cutout_owner(const std::filesystem::path& directory, const Candidate& candidate) {
  if (std::filesystem::exists(cutout_path(directory, candidate.id))) return candidate.id;
  // This is kept between calls, since an export asks about every candidate of an observation.
  thread_local std::map<std::filesystem::path, Repeats> by_folder;
  Repeats& repeats = by_folder.try_emplace(directory, directory).first->second;
  for (const auto& [twin, earlier, shifted] : repeats.signal_of(candidate).twins) {
    if (!shifted && std::filesystem::exists(cutout_path(directory, twin.id))) return twin.id;
  }
  return candidate.id;
}

// Opens one of the beams that are formed from those files.
OpenRecording open_formed(const std::vector<std::filesystem::path>& files, const SampleSettings& settings,
                          Index beam_index) {
  OpenVoltages voltages = open_voltages(files, settings);
  voltages.errors.emplace_back("it has fewer beams");
  return {.source = beam_index < std::ssize(voltages.beams) ? voltages.beams[beam_index] : nullptr,
          .errors = std::move(voltages.errors)};
}

// Opens the files of the observation's beam with that index.
CandidateSamples reopen(const std::filesystem::path& directory, const LoggedObservation& observation,
                        const std::optional<Json>& record, Index beam_index) {
  const LoggedFiles logged =
      record ? logged_files_from(*record) : LoggedFiles{observation.id, observation.inputs};
  ThreadPool pool(1);
  CandidateSamples samples;
  const bool formed = observation.header.from_voltages();
  const Index step = formed ? 1 : std::ssize(observation.beams);
  for (Index input = beam_index % step; input < std::ssize(logged.inputs); input += step) {
    const SearchedFile file = find_searched_file(directory, logged, input, pool);
    if (file.state == SearchedFile::State::changed) throw InputError("it holds other data");
    samples.files.push_back(file.path);
  }
  const SampleSettings& settings = observation.settings.samples;
  OpenRecording recording =
      formed ? open_formed(samples.files, settings, beam_index) : open_recording(samples.files, settings);
  if (!recording.source) throw InputError(recording.errors.front());
  Header expected = observation.header;
  expected.sample_type = recording.source->header().sample_type;
  require_simultaneous(expected, recording.source->header());
  samples.source = std::move(recording.source);
  return samples;
}

}  // namespace

std::unique_ptr<Source> open_cutout(const std::filesystem::path& directory, const std::string& id) {
  const std::filesystem::path path = cutout_path(directory, id);
  return std::filesystem::exists(path) ? open_source(path, {.is_signed = false}) : nullptr;
}

CandidateSamples open_input(const std::filesystem::path& directory, const Json& record, Index beam_index) {
  const std::optional<LoggedObservation> observation = LoggedObservation::from(record);
  if (!observation) throw InputError("it was not searched");
  if (names_stream(observation->inputs.front()))
    throw InputError("it was a stream, and cannot be read again");
  try {
    return reopen(directory, *observation, std::optional<Json>(std::in_place, record), beam_index);
  } catch (const InputError& error) {
    throw InputError(
        fmt::format("{} is not as it was searched: {}", observation->inputs.at(beam_index), error.what()));
  }
}

CandidateSamples open_samples(const std::filesystem::path& directory, const LoggedObservation& observation,
                              const Candidate& candidate, TryFirst first) {
  const std::string id = cutout_owner(directory, candidate);
  CandidateSamples cutout{{std::filesystem::absolute(cutout_path(directory, id))},
                          open_cutout(directory, id)};
  if (cutout.source && (first == TryFirst::cutout || names_stream(observation.inputs.front()))) return cutout;
  if (candidate.verdict == Verdict::injection) throw InputError("it was injected, so no file has it");
  if (names_stream(observation.inputs.front())) throw InputError("it came from a stream, and has no cut-out");
  const Index beam_index = observation.beam_index_of(candidate);
  try {
    return reopen(directory, observation, find_record(directory, observation.id), beam_index);
  } catch (const InputError& error) {
    if (cutout.source) return cutout;
    throw InputError(fmt::format("it has no cut-out, and {} is not as it was searched: {}",
                                 observation.files_of(beam_index).at(0).string(), error.what()));
  }
}

CandidateSamples open_input(const std::filesystem::path& directory, const LoggedObservation& observation,
                            const Candidate& candidate) try {
  if (candidate.verdict == Verdict::injection) throw InputError("it was injected, so no file has it");
  return reopen(directory, observation, find_record(directory, observation.id),
                observation.beam_index_of(candidate));
} catch (const InputError& error) {
  throw InputError(fmt::format("its input does not have it: {}", error.what()));
}

}  // namespace beamsift::io
