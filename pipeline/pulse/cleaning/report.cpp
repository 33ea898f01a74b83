#include "pipeline/pulse/cleaning/report.hpp"

namespace beamsift {
namespace {

// The runs of consecutive indices below `count` for which the test holds.
template <class Test>
std::vector<Range> runs_where(Index count, const Test& holds) {
  std::vector<Range> runs;
  for (Index i = 0; i < count; ++i) {
    if (!holds(i)) continue;
    if (runs.empty() || runs.back().end < i) runs.push_back({i, i});
    ++runs.back().end;
  }
  return runs;
}

}  // namespace

void report_beam(const PulsePlan& plan, const ChunkInput& input, std::span<const int> tallies,
                 std::span<const ChannelUse> uses, CommonMode mode, Findings& findings) {
  const Range spectra{0, input.spectra.count};
  const Index flagged = std::ranges::count(uses, ChannelUse::flagged);
  const Index with_data = std::ssize(uses) - std::ranges::count(uses, ChannelUse::empty);
  SampleCounts use;
  int dropouts = 0;
  int usable = 0;
  for (const int tally : tallies.first(spectra.end)) {
    use.valid += tally > 0 ? tally : 0;
    dropouts += tally == kDropoutTally ? 1 : 0;
    usable += tally > 0 ? 1 : 0;
  }
  use.flagged = dropouts * with_data + usable * flagged;
  use.zero_dm = mode == CommonMode::none ? 0 : use.valid;
  findings.samples += use;
  for (const Range& run : runs_where(flagged > 0 ? plan.header.channels : 0,
                                     [&](Index i) { return uses[i] == ChannelUse::flagged; }))
    findings.removed.push_back({input.beam, {spectra.shifted(input.first), run}, Excision::Cause::restless});
  if (usable == spectra.end && with_data == plan.header.channels) return;
  for (const Range& run : runs_where(spectra.end, [&](Index i) { return tallies[i] == kDropoutTally; }))
    findings.removed.push_back(
        {input.beam, {run.shifted(input.first), plan.band()}, Excision::Cause::impulse});

  // The samples of each spectrum and channel that are known to be missing.
  std::vector<Index> of_spectra(spectra.end);
  std::vector<Index> of_channels(plan.header.channels);
  const auto count = [](std::vector<Index>& known, Range range, Index samples) {
    for (Index i = range.begin; i < range.end; ++i) known[i] += samples;
  };
  for (const Range& masked : plan.masked) count(of_channels, masked, spectra.end);
  for (const Region& region : input.missing) {
    count(of_spectra, region.spectra, region.channels.size());
    count(of_channels, region.channels, region.spectra.size());
  }
  for (const Range& run : runs_where(
           spectra.end, [&](Index i) { return tallies[i] == 0 && of_spectra[i] < plan.header.channels; }))
    findings.holes.push_back({input.beam, {run.shifted(input.first), plan.band()}});
  if (use.valid == 0) return;
  for (const Range& run : runs_where(plan.header.channels, [&](Index i) {
         return uses[i] == ChannelUse::empty && of_channels[i] < spectra.end;
       }))
    findings.holes.push_back({input.beam, {spectra.shifted(input.first), run}});
}

}  // namespace beamsift
