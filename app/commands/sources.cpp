// `beamsift sources`: lists the emitters that recur in an output folder.

#include <spdlog/spdlog.h>

#include "app/commands/commands.hpp"
#include "app/commands/record_table.hpp"
#include "io/results/emitters.hpp"

namespace beamsift::app {

int sources(const config::Config& config, const ResultOptions& options) {
  io::LateFields late(options.directory, config.search.annotations.catalogue);
  const std::vector<io::Json> found = io::find_emitters(options.directory, options.filter, late);
  print_records(found, options.as_json,
                {{"type"},
                 {"count"},
                 {"observations"},
                 {"snr", "{:.1f}"},
                 {"dm", "{:.2f}"},
                 {"period_s", "{:.7g}"},
                 {"frequency_mhz", "{:.6f}"},
                 {"known"},
                 {"targets"},
                 {"id"}});
  spdlog::info("{} source(s) recur or are known", found.size());
  return kDone;
}

}  // namespace beamsift::app
