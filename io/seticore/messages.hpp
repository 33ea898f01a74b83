#pragma once

// Writes tones as seticore's files have them: Cap'n Proto messages, one after another. docs/voltages.md
// describes the two kinds.

#include "io/logs/logged_observation.hpp"
#include "pipeline/core/thread_pool.hpp"

namespace beamsift::io {

inline bool is_seticore_format(std::string_view format) { return format == "hits" || format == "stamps"; }

// Whether an observation can be exported in that format. Both hold only tones, and stamps need voltages.
bool suits_seticore_format(const LoggedObservation& observation, std::string_view format);

// One observation's export.
struct SeticoreExport {
  using Write = std::function<void(std::string_view)>;

  // Gives each message to `write`, and returns how many tones had to go without their samples. Such a hit has
  // all its other values, and such a stamp is left out. Each gets a warning.
  Index write_to(const Write& write, ThreadPool& pool) const;
  // Writes FOLDER/OBSERVATION/STEM.FORMAT, which appears only when it is whole. Returns as write_to() does.
  // Throws std::system_error.
  Index save(const std::filesystem::path& folder, ThreadPool& pool) const;
  std::filesystem::path path_in(const std::filesystem::path& folder) const;

  std::string format;  // which suits the observation
  const LoggedObservation& observation;
  std::vector<Candidate> tones;
  // Opens a tone's samples. For stamps they must be its formed beam, and for hits its cut-out will do. It
  // throws InputError if they cannot be had.
  std::function<std::shared_ptr<Source>(const Candidate&)> samples_of;
};

}  // namespace beamsift::io
