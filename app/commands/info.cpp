#include <spdlog/spdlog.h>

#include "app/commands/commands.hpp"
#include "app/commands/terminal.hpp"
#include "io/logs/records.hpp"
#include "io/sources/overruling.hpp"
#include "library/inputs.hpp"
#include "pipeline/drift/calibration/coarse_channels.hpp"
#include "pipeline/voltage/host_beams.hpp"

namespace beamsift::app {

int info(const config::Config& config, const Paths& files, bool as_json) {
  int status = kDone;
  for (const std::filesystem::path& file : files) {
    const Inputs inputs({file}, config.search.samples);
    if (inputs.empty()) {
      spdlog::error("{}", inputs.errors().front());
      status = kFailed;
      continue;
    }
    const Source& source = *inputs.sources().front();
    const Header& header = source.header();
    for (const Gap& gap : source.lost_end()) {
      spdlog::error("{}: spectrum {}: {}", file.string(), gap.region.spectra.begin, gap.reason);
      status = kFailed;
    }
    for (const std::string& caution : cautions_about(header)) spdlog::warn("{}: {}", file.string(), caution);
    const double last_mhz = header.frequency_mhz(static_cast<double>(header.channels - 1));
    const CoarseChannels coarse = find_coarse_channels(header, {});
    io::Json record{{"file", file.string()}};
    record.update(io::header_record(header));
    record.update({{"duration_s", header.duration_s()},
                   {"channel_hz", header.channel_hz()},
                   {"low_mhz", std::min(header.first_channel_mhz, last_mhz)},
                   {"high_mhz", std::max(header.first_channel_mhz, last_mhz)},
                   {"coarse_size", coarse.size},
                   {"coarse_rule", coarse.rule},
                   {"suits", choose_search_kind(header, {}).name}});
    if (const HostChanneliser* voltages = inputs.voltages())
      record.update({{"source", voltages->forming->header.source}, {"beams", voltages->forming->beams()}});
    if (as_json) {
      print(io::to_line(record));
      continue;
    }
    for (const auto& field : record.items()) {
      const io::Json& value = field.value();
      if (value.is_null()) continue;
      print(fmt::format("{:<12} {}\n", field.key(),
                        value.is_string() ? printable(value.get<std::string>()) : value.dump()));
    }
    if (&file != &files.back()) print("\n");
  }
  return status;
}

}  // namespace beamsift::app
