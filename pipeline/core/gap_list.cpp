#include "pipeline/core/gap_list.hpp"

namespace beamsift {
namespace {

// Merges `range` into the last run if they touch, and otherwise appends it.
void extend(std::vector<Range>& runs, Range range) {
  if (!runs.empty() && range.widened(1).overlaps(runs.back())) {
    runs.back() = runs.back().hull(range);
  } else {
    runs.push_back(range);
  }
}

// How many of `spectra` lack at least `samples` samples, counted over all beams.
Index spectra_lacking(const std::vector<BeamGap>& gaps, Range spectra, Index samples) {
  std::map<Index, Index> changes;  // in the number of missing samples, from this spectrum on
  for (const auto& [beam, gap] : gaps) {
    const Index width = beam == kAllBeams ? samples : gap.region.channels.size();
    changes[gap.region.spectra.begin] += width;
    changes[gap.region.spectra.end] -= width;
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

}  // namespace

std::vector<Range> united(std::vector<Range> ranges) {
  std::ranges::sort(ranges, {}, &Range::begin);
  std::vector<Range> runs;
  for (const Range& range : ranges) extend(runs, range);
  return runs;
}

void GapList::add(Index beam, const Gap& gap) {
  const auto& [spectra, channels] = gap.region;
  if (spectra.empty() || channels.empty()) return;
  const decltype(runs_)::key_type key{beam, gap.reason, channels.begin, channels.end};
  const auto known = runs_.find(key);
  const bool continues = known != runs_.end() && spectra.widened(1).overlaps(known->second.back());
  if (!continues && beam != kAllBeams && --room_ < 0) return enclose(beam, gap);
  extend(runs_[key], spectra);
}

void GapList::add(const GapList& other) {
  for (const auto& [beam, gap] : other.listed()) add(beam, gap);
  for (const auto& [key, region] : other.scattered_) enclose(key.first, {region, key.second});
}

void GapList::enclose(Index beam, const Gap& gap) {
  Region& all = scattered_.try_emplace({beam, gap.reason}, gap.region).first->second;
  all = {all.spectra.hull(gap.region.spectra), all.channels.hull(gap.region.channels)};
}

std::vector<BeamGap> GapList::listed() const {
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

std::vector<BeamGap> GapList::joined() const {
  std::vector<BeamGap> gaps = listed();
  for (const auto& [key, region] : scattered_)
    gaps.push_back({key.first, {region, "in places, " + key.second}});
  return gaps;
}

Index GapList::spectra_touched(Range spectra) const { return spectra_lacking(joined(), spectra, 1); }

Index GapList::spectra_lost(Range spectra, Index samples) const {
  std::vector<BeamGap> gaps = listed();
  std::erase_if(gaps, [](const BeamGap& listed_gap) { return listed_gap.gap.reason.starts_with(kInPart); });
  return spectra_lacking(gaps, spectra, samples);
}

}  // namespace beamsift
