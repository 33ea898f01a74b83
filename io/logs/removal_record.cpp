#include "io/logs/removal_record.hpp"

namespace beamsift::io {
namespace {

constexpr std::array kCauseNames{"restless", "impulses"};  // in the order of Excision::Cause

// Three significant digits, so that no share that is not 0 is logged as 0.
double removed_share(Index removed, double samples) {
  if (removed == 0) return 0;
  const double share = static_cast<double>(removed) / samples;
  return rounded(share, std::pow(10, 2 - std::floor(std::log10(share))));
}

}  // namespace

Json removal_record(const Outcome& outcome, const Header& header, Index beams, Range searched) {
  // A stream's shed spectra are in neither count.
  const auto all = static_cast<double>(outcome.samples.all);
  const auto time_s = [&](Index spectrum) {
    constexpr double kNanoseconds = 1e9;  // the shortest spectrum that a header may have
    return rounded(static_cast<double>(spectrum) * header.spectrum_s, kNanoseconds);
  };
  Json record;
  for (std::size_t cause = 0; cause < kCauseNames.size(); ++cause) {
    const CauseTally& tally = outcome.removed.causes[cause];
    if (tally.beams.empty()) continue;
    Json channels = Json::array();
    for (const auto& [places, samples] : tally.channels.runs()) {
      const Range run = header.reordered(places.within({0, header.channels}));
      const double share_of_band = static_cast<double>(run.size()) / static_cast<double>(header.channels);
      channels.push_back({run.begin, run.end - 1, removed_share(samples, all * share_of_band)});
    }
    if (header.descending()) std::reverse(channels.begin(), channels.end());
    Json times = Json::array();
    for (const auto& [places, samples] : tally.spectra.runs()) {
      const Range run = places.within(searched);
      times.push_back({time_s(run.begin), time_s(run.end),
                       removed_share(samples, static_cast<double>(run.size() * header.channels * beams))});
    }
    Json by_beam = Json::array();
    for (Index beam = 0; beam < beams; ++beam) {
      const Index samples = beam < std::ssize(tally.beams) ? tally.beams[beam] : 0;
      by_beam.push_back(removed_share(samples, all / static_cast<double>(beams)));
    }
    record[kCauseNames[cause]] = {{"channels", channels}, {"times_s", times}, {"beams", by_beam}};
  }
  return record;
}

}  // namespace beamsift::io
