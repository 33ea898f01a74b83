#include "pipeline/sift/gap_list.hpp"

namespace beamsift {
namespace {

void extend(std::vector<Range>& runs, Range range) {
  if (!runs.empty() && range.widened(1).overlaps(runs.back())) {
    runs.back() = {std::min(runs.back().begin, range.begin), std::max(runs.back().end, range.end)};
  } else {
    runs.push_back(range);
  }
}

std::vector<Range> united(std::vector<Range> ranges) {
  std::ranges::sort(ranges, {}, &Range::begin);
  std::vector<Range> runs;
  for (const Range& range : ranges) extend(runs, range);
  return runs;
}

}  // namespace

void GapList::add(Index beam, const Gap& gap) {
  const auto& [spectra, channels] = gap.region;
  if (!spectra.empty() && !channels.empty())
    extend(runs_[{beam, gap.reason, channels.begin, channels.end}], spectra);
}

std::vector<BeamGap> GapList::joined() const {
  decltype(runs_) across;  // runs of channels, for each range of spectra
  for (const auto& [key, runs] : runs_) {
    const auto& [beam, reason, begin, end] = key;
    for (const Range& run : united(runs)) extend(across[{beam, reason, run.begin, run.end}], {begin, end});
  }
  std::vector<BeamGap> gaps;
  for (const auto& [key, runs] : across) {
    const auto& [beam, reason, begin, end] = key;
    for (const Range& channels : runs) gaps.push_back({beam, {{{begin, end}, channels}, reason}});
  }
  return gaps;
}

Index GapList::spectra_lost(Range spectra, Index samples) const {
  std::map<Index, Index> changes;  // in the number of missing samples, from this spectrum on
  for (const auto& [beam, gap] : joined()) {
    changes[gap.region.spectra.begin] += gap.region.channels.size();
    changes[gap.region.spectra.end] -= gap.region.channels.size();
  }
  Index lost = 0;
  Index missing = 0;
  Index since = 0;
  for (const auto& [spectrum, change] : changes) {
    if (missing >= samples) lost += spectra.within({since, spectrum}).size();
    missing += change;
    since = spectrum;
  }
  return lost;
}

}  // namespace beamsift
