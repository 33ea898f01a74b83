// `beamsift measure`: measures logged bursts on their samples, and saves their dedispersed cut-outs.

#include <spdlog/spdlog.h>

#include "app/commands/commands.hpp"
#include "app/commands/record_table.hpp"
#include "io/products/candidate_samples.hpp"
#include "io/results/bursts.hpp"
#include "io/results/listing.hpp"
#include "pipeline/core/errors.hpp"
#include "pipeline/core/text.hpp"

namespace beamsift::app {

int measure(const ResultOptions& options) {
  int status = kDone;
  std::vector<io::Json> records;
  for (const std::string& id : options.ids) {
    const Candidate burst = io::require_candidate(options.directory, id);
    try {
      const auto observation = io::find_observation(options.directory, burst.observation);
      if (!observation) throw InputError("its observation is not in the logs");
      const auto source =
          io::open_samples(options.directory, *observation, burst, io::TryFirst::input).source;
      DedispersedCutout cutout = io::dedispersed_cutout(*source, *observation, burst);
      io::Json record = io::burst_record(cutout, burst);
      const std::filesystem::path path = options.directory / "bursts" / (file_name_for(id) + ".fil");
      io::write_dedispersed(path, std::move(cutout));
      record["cutout"] = path.string();
      records.push_back(std::move(record));
    } catch (const InputError& error) {
      spdlog::error("{}: {}", id, error.what());
      status = kFailed;
    }
  }
  print_records(records, options.as_json,
                {{"snr", "{:.1f}"},
                 {"dm", "{:.2f}"},
                 {"dm_structure", "{:.2f}"},
                 {"dm_structure_error", "{:.2g}"},
                 {"scattering_s", "{:.3g}"},
                 {"scattering_error_s", "{:.2g}"},
                 {"scattering_limit_s", "{:.2g}"},
                 {"scattering_mhz", "{:.1f}"},
                 {"reduced_chi2", "{:.2f}"},
                 {"cutout"}});
  return status;
}

}  // namespace beamsift::app
