#include "io/sources/placed_source.hpp"

namespace beamsift {

PlacedSource::PlacedSource(std::shared_ptr<Source> recording, Index origin, const PlacedSource* before,
                           bool continues)
    : source(std::move(recording)), first(origin), begin(origin) {
  if (before == nullptr) return;
  if (continues && std::abs(origin - before->end()) <= 1 && before->source->lost_end().empty()) {
    begin = before->end();
  } else {
    first = begin = std::max(origin, before->end());
  }
}

std::vector<Gap> read_placed(std::span<const PlacedSource> recordings, Region region, Rows out,
                             ThreadPool& pool) {
  std::vector<Gap> gaps;
  Index covered = region.spectra.begin;
  const auto skip_to = [&](Index spectrum) {
    if (covered < spectrum)
      gaps.push_back({{{covered, spectrum}, region.channels}, "no file holds these spectra"});
  };
  const auto read = [&](Source& source, Range spectra, Index first) {
    const Range wanted = spectra.within({covered, region.spectra.end});
    if (wanted.empty()) return;
    skip_to(wanted.begin);
    covered = wanted.end;
    const Rows rows{out[wanted.begin - region.spectra.begin], out.pitch_bytes};
    for (Gap& gap : source.read({wanted.shifted(-first), region.channels}, rows, pool)) {
      gap.region.spectra = gap.region.spectra.shifted(first);
      gaps.push_back(std::move(gap));
    }
  };
  for (const PlacedSource& placed : recordings) {
    // This range is empty, unless the recording's first spectrum is repeated.
    read(*placed.source, {placed.begin, placed.first}, placed.begin);
    read(*placed.source, {placed.first, placed.end()}, placed.first);
  }
  skip_to(region.spectra.end);
  return gaps;
}

}  // namespace beamsift
