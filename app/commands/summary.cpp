// `beamsift summary`: says what an output folder's searches amount to, for each target.

#include <spdlog/spdlog.h>

#include "app/commands/commands.hpp"
#include "app/commands/record_table.hpp"
#include "io/results/summary.hpp"

namespace beamsift::app {

int summary(const config::Config& config, const ResultOptions& options) {
  const std::vector<io::Json> targets =
      io::summarise(options.directory, options.filter, config.search.annotations.sefd_jy);
  print_records(targets, options.as_json,
                {{"source"},
                 {"kind"},
                 {"low_mhz", "{:.1f}"},
                 {"high_mhz", "{:.1f}"},
                 {"observations"},
                 {"time_on_source_s", "{:.1f}"},
                 {"candidates"},
                 {"injected"},
                 {"recovered"},
                 {"snr_90"},
                 {"fluence_limit_jy_ms", "{:.3g}"},
                 {"flux_limit_w_m2", "{:.3g}"},
                 {"rate_limit_per_hour", "{:.3g}"}});
  for (const io::Json& target : targets) {
    const std::string name = io::nullable<std::string>(target, "source").value_or("no source name");
    if (const Index flawed = target.at("partial").get<Index>() + target.at("failed").get<Index>(); flawed > 0)
      spdlog::warn(
          "{}: {} observation(s) failed or are partial; only what was searched counts as time on source",
          name, flawed);
    if (target.at("time_on_source_s") == 0) continue;
    if (target.at("injected") == 0) {
      spdlog::info(
          "{}: its limits take the search to be complete above its threshold; `search --inject` measures "
          "that",
          name);
    } else if (target.at("snr_90").is_null()) {
      spdlog::warn("{}: too few test signals were found to show where 90% are, so it has no limits", name);
    }
  }
  return kDone;
}

}  // namespace beamsift::app
