// `beamsift candidates --format tim`: writes the dedispersed time series of an output folder's observations.

#include <spdlog/spdlog.h>

#include "app/commands/commands.hpp"
#include "app/commands/terminal.hpp"
#include "io/products/candidate_samples.hpp"
#include "io/products/tables.hpp"
#include "io/results/listing.hpp"
#include "io/results/series.hpp"
#include "pipeline/core/errors.hpp"

namespace beamsift::app {

int export_series(const config::Config& config, const CandidatesOptions& options) {
  if (options.into.empty() || options.follow)
    throw UsageError("--format tim needs --into FOLDER, and cannot follow the log");
  io::LogTail tail(options.directory);
  std::map<std::string, io::SeriesExport> exports;
  io::for_each_observation(options.directory, [&](const io::LoggedObservation& observation) {
    if (observation.kind == io::kind_exported_as("cand") && observation.passes(options.filter))
      exports.try_emplace(observation.id, observation);
  });
  if (!options.dm) {
    const CandidateFilter filter = options.filter.or_verdicts("candidate");
    const io::LogTail::Visit take = [&](const Candidate& candidate, std::string_view /*text*/) {
      const auto own = exports.find(candidate.observation);
      if (own != exports.end() && filter.passes(candidate)) own->second.add(candidate);
    };
    io::LateFields late(options.directory, config.search.annotations.catalogue);
    tail.finish(
        [&](const Candidate& candidate, std::string_view text) { late.pass_on(candidate, text, take); });
  }
  int status = kDone;
  Index written = 0;
  for (auto& [id, series] : exports) {
    const std::vector<Index>& beams = series.observation().beams;
    for (Index index = 0; options.dm && index < std::ssize(beams); ++index) {
      if (options.filter.admits_beam(beams[index])) series.add(index, *options.dm);
    }
    try {
      const io::Json record = io::find_record(options.directory, id).value();
      const auto open = [&](Index beam_index) {
        return io::open_input(options.directory, record, beam_index).source;
      };
      for (const std::filesystem::path& path : series.write(options.into, open)) {
        print(printable(path.string()) + '\n');
        ++written;
      }
    } catch (const InputError& error) {
      spdlog::error("observation {} has no time series: {}", id, error.what());
      status = kFailed;
    }
  }
  if (written == 0 && status == kDone)
    spdlog::warn("no pulse passes the filters; --at-dm writes a time series without one");
  return status;
}

}  // namespace beamsift::app
