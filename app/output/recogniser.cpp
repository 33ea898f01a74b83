#include "app/output/recogniser.hpp"

#include <spdlog/spdlog.h>

#include "io/logs/records.hpp"
#include "io/logs/same_data.hpp"
#include "io/logs/searched_files.hpp"
#include "library/content.hpp"
#include "pipeline/core/errors.hpp"

namespace beamsift::app {
namespace {

std::string done_key(const std::string& stamp, const SearchSettings& settings) {
  return "done " + stamp + ' ' + io::digest(settings);
}

bool has_settings_of(const io::Json& record, const io::Observation& observation) {
  return record.value("settings_digest", "") == observation.settings_digest(record.at("beams").size());
}

// Whether each of `candidates` that is clearly over the threshold is among `others`, with the same S/N. Both
// maps give the S/N by id.
bool all_have_twins(const std::map<std::string, double>& candidates,
                    const std::map<std::string, double>& others, double threshold) {
  // A share of the S/N. The back ends agree far better than this, whereas other noise would change a S/N by
  // about 1.
  constexpr double kSameSnr = 0.002;
  return std::ranges::all_of(candidates, [&](const auto& candidate) {
    const auto& [id, snr] = candidate;
    return others.contains(id) ? std::abs(others.at(id) - snr) <= kSameSnr * snr
                               : snr <= (1 + kSameSnr) * threshold;
  });
}

}  // namespace

void Recogniser::read_content(const Inputs& inputs, io::Observation& observation, const Job& job) {
  const auto step = [&job] {
    job.activity->step();
    if (job.stop.stop_requested()) throw StoppedEarly();
  };
  beamsift::read_content(inputs, observation, pool_, step, &output_);
}

std::optional<std::string> Recogniser::id_by_status(const Inputs& inputs,
                                                    const io::Observation& observation) const {
  std::vector<std::string> names;
  for (const std::filesystem::path& file : inputs.given()) names.push_back(io::full_path(file));
  const std::string id = observation.first_release_id(inputs.given(), names);
  return output_.final_status_of(id, observation.settings.shard) ? std::optional(id) : std::nullopt;
}

std::string Recogniser::id_by_content(const Inputs& inputs, const io::Observation& observation,
                                      bool growing) {
  std::string own = observation.content_id();
  if (growing) own = io::digest(own + " and more");
  if (output_.final_status_of(own, observation.settings.shard)) return own;
  for (const io::Json& record : output_.last_records(io::content_key(observation.content.front()))) {
    const LoggedFiles logged = io::logged_files_from(record);
    if (!has_settings_of(record, observation) || logged.beams != observation.beam_numbers) continue;
    // An interrupted observation goes on with the files that have come since, so its candidates are not
    // repeated.
    const auto [theirs, ours] = std::ranges::mismatch(logged.content, observation.content);
    const bool resumes = record.at("interrupted") &&
                         (theirs == logged.content.end() || (growing && ours == observation.content.end()));
    if (resumes || (!growing && logged.content == observation.content)) return logged.observation;
  }
  if (std::optional<std::string> known = output_.recall("id " + own)) return std::move(*known);
  // A move or a rename keeps a file's size and time.
  for (const io::Json& record : growing ? std::vector<io::Json>() : lookalikes(observation)) {
    const std::vector<std::string> names = io::inputs_from(record);
    for (const Paths* files : {&inputs.given(), &inputs.paths()}) {
      if (observation.first_release_id(*files, names) == record.at("observation"))
        return record.at("observation");
    }
  }
  return own;
}

std::optional<io::Json> Recogniser::record_with(const io::Observation& observation, Index input,
                                                bool among_beams) const {
  if (observation.content.at(input).empty()) return std::nullopt;
  for (io::Json& record : output_.last_records(io::content_key(observation.content[input]))) {
    if (has_settings_of(record, observation) && !record.at("interrupted") && io::shard_of(record).whole() &&
        (among_beams || record.at("beams").size() == 1) && record.at("header").is_object() &&
        record.at("header").at("nchans") == observation.first_header()->channels)
      return std::move(record);
  }
  return std::nullopt;
}

std::vector<io::Json> Recogniser::lookalikes(const io::Observation& observation) const {
  const Header* header = observation.first_header();
  if (header == nullptr) return {};
  std::vector<io::Json> records = output_.last_records(io::start_key(header->start_mjd));
  if (records.empty()) return records;
  // The header goes through JSON text, so that it compares as it would when read back from a log.
  const io::Json own_header = io::Json::parse(io::to_line(io::header_record(*header)));
  const io::Json own_settings = io::settings_record(observation.settings);
  const char* kind = observation.kind().name.c_str();
  std::erase_if(records, [&](const io::Json& record) {
    const auto same = [&](const char* group, const io::Json& own, std::initializer_list<const char*> keys) {
      return std::ranges::all_of(keys, [&](const char* key) {
        return record.at(group).value(key, io::Json()) == own.value(key, io::Json());
      });
    };
    return record.at("plan").is_null() || record.at("plan").at("kind") != kind ||
           record.at("inputs").size() != observation.inputs.size() ||
           record.at("beams").size() != observation.headers.size() ||
           !same("header", own_header, {"source", "tsamp", "fch1", "foff", "nchans", "nspectra", "nbits"}) ||
           !same("settings", own_settings, {kind, "masks", "beams", "part", "samples", "header"});
  });
  return records;
}

bool Recogniser::were_searched_apart(const Inputs& inputs, const SearchSettings& settings) const {
  for (Index i = 0; i < std::ssize(inputs.paths()); ++i) {
    if (inputs.file(i) == nullptr ||
        lookalikes({Paths{inputs.paths()[i]}, {inputs.file(i)->header()}, settings}).empty())
      return false;
  }
  return true;
}

std::optional<std::string> Recogniser::id_by_candidates(const io::Observation& observation,
                                                        const std::vector<Candidate>& found) {
  for (const io::Json& record : lookalikes(observation)) {
    const std::string id = record.at("observation");
    std::map<std::string, double> logged;
    std::map<std::string, double> own;
    output_.for_each_candidate(id, [&](const Candidate& old) {
      if (old.verdict != Verdict::injection) logged.emplace(old.id, old.snr);
    });
    for (const Candidate& candidate : found)
      own.emplace(id + candidate.id.substr(observation.id.size()), candidate.snr);
    const double threshold =
        record.at("settings").at(record.at("plan").at("kind").get<std::string>()).at("snr");
    // Two recordings may both have no candidate, so then the name must agree too.
    const std::filesystem::path name = io::inputs_from(record).front();
    if (logged.empty() && name.filename() != std::filesystem::path(observation.inputs.front()).filename())
      continue;
    if (record.at("interrupted") || !all_have_twins(own, logged, threshold) ||
        !all_have_twins(logged, own, threshold))
      continue;
    output_.remember("id " + observation.content_id(), id);
    return id;
  }
  return std::nullopt;
}

void Recogniser::note_places(const io::Observation& observation, const io::Json& record) try {
  const LoggedFiles logged = io::logged_files_from(record);
  for (std::size_t i = 0; i < observation.content.size(); ++i) {
    const std::string& content = observation.content[i];
    auto input = std::ranges::find(logged.content, content) - logged.content.begin();
    // Release 0.1 kept files in the order in which they were given.
    if (logged.content.empty()) {
      const auto same_name = [&](const std::filesystem::path& path) {
        return path.filename() == std::filesystem::path(observation.inputs[i]).filename();
      };
      input = std::ranges::count_if(logged.inputs, same_name) == 1
                  ? std::ranges::find_if(logged.inputs, same_name) - logged.inputs.begin()
                  : static_cast<Index>(i);
    }
    if (!content.empty() && input < std::ssize(logged.inputs) &&
        (logged.content.empty() || std::ranges::count(logged.inputs, observation.inputs[i]) == 0))
      io::note_moved(output_.directory(), logged.observation, input, observation.inputs[i], content);
  }
} catch (const std::system_error& error) {
  spdlog::warn("the new place of {} could not be noted: {}", observation.inputs.front(), error.what());
}

void Recogniser::note_done(const io::Observation& observation, const std::string& id) {
  for (const std::string& stamp : observation.stamps) {
    if (!stamp.empty()) output_.remember(done_key(stamp, observation.settings), id);
  }
}

bool Recogniser::is_done(const std::filesystem::path& file, const SearchSettings& settings) const {
  const std::optional<std::string> id = output_.recall(done_key(io::FileStamp(file).digest, settings));
  return id && output_.final_status_of(*id);
}

}  // namespace beamsift::app
