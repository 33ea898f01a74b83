#include <fmt/core.h>

#include <utility>

#include "app/commands.hpp"
#include "app/searcher.hpp"
#include "app/terminal.hpp"

namespace beamsift::app {

int search(const config::Config& config, const Paths& files, Grouping grouping) {
  std::string current = files.front().string();
  bool headed = false;
  const auto show = [&](const io::Json& line) {
    if (!std::exchange(headed, true)) {
      print(fmt::format("{:>16} {:>11} {:>9} {:>9} {:>9} {:>4}  {:<9}  {}\n", "frequency_mhz", "drift_hz_s",
                        "snr", "width_hz", "time_s", "beam", "verdict", "input"));
    }
    const auto beam = line.value("beam", std::size_t{0});
    print(fmt::format("{:16.7f} {:+11.4f} {:9.1f} {:9.1f} {:9.1f} {:4}  {:<9}  {}\n",
                      line.value("frequency_mhz", 0.0), line.value("drift_hz_s", 0.0), line.value("snr", 0.0),
                      line.value("width_hz", 0.0), line.value("time_s", 0.0), beam, line.value("verdict", ""),
                      printable(grouping == Grouping::beams ? files.at(beam).string() : current)));
  };
  Searcher searcher(config, {.show = show, .retry = true});
  if (grouping != Grouping::separate)
    return searcher.search(files, grouping) == io::Status::complete ? kDone : kFailed;

  int status = kDone;
  for (const std::filesystem::path& file : files) {
    current = file.string();
    if (searcher.search({file}) != io::Status::complete) status = kFailed;
  }
  return status;
}

}  // namespace beamsift::app
