#include "pipeline/graph/recent_blanks.hpp"

#include <array>
#include <numeric>

namespace beamsift {
namespace {

// A channel is flagged if it was left out for the first of these shares of the time. Plots and classifiers
// then drop the channel for all of the time, so broadband impulses could take the whole signal from them.
// If that share would take over half of the signal's band, the next is used. The values are judgements: a
// tenth of a picture's row is plain to see, and a rare packet stays under it.
constexpr std::array kFlaggingShares{0.1, 0.5, 1.0};

}  // namespace

void RecentBlanks::add(Index beam, const Region& region) {
  if (beam >= std::ssize(beams_)) beams_.resize(beam + 1);
  std::deque<Region>& regions = beams_[beam];
  regions.push_back(region);
  if (regions.size() < kMostPerBeam) return;
  // Of equally long ones, the later stay.
  std::ranges::nth_element(regions, regions.begin() + kMostPerBeam / 2, std::greater{},
                           [](const Region& one) { return std::pair(one.spectra.size(), one.spectra.end); });
  regions.resize(kMostPerBeam / 2);
  std::ranges::sort(regions, {}, [](const Region& one) { return one.spectra.end; });
}

void RecentBlanks::forget_before(Index spectrum) {
  for (std::deque<Region>& regions : beams_) {
    while (!regions.empty() && regions.front().spectra.end <= spectrum) regions.pop_front();
  }
}

std::vector<Range> RecentBlanks::flagged_channels(Index beam, Range spectra, Range band) const {
  if (beam >= std::ssize(beams_) || spectra.empty()) return {};
  std::vector<Index> lost(channels_ + 1);  // the spectra that each channel lacks
  for (const Region& region : beams_[beam]) {
    const Index count = region.spectra.within(spectra).size();
    if (count == 0) continue;
    lost.at(region.channels.begin) += count;
    lost.at(region.channels.end) -= count;
  }
  std::partial_sum(lost.begin(), lost.end(), lost.begin());

  const auto reaches = [&](Index channel, double share) {
    return static_cast<double>(lost[channel]) >= share * static_cast<double>(spectra.size());
  };
  band = band.within({0, channels_});
  const auto remaining = [&](double share) {
    Index count = 0;
    for (Index channel = band.begin; channel < band.end; ++channel) count += reaches(channel, share) ? 0 : 1;
    return count;
  };
  const Index measured = remaining(kFlaggingShares.back());
  const double least =
      *std::ranges::find_if(kFlaggingShares, [&](double share) { return 2 * remaining(share) >= measured; });

  std::vector<Range> runs;
  for (Index channel = 0; channel < channels_; ++channel) {
    if (!reaches(channel, least)) continue;
    if (runs.empty() || runs.back().end < channel) runs.push_back({channel, channel});
    ++runs.back().end;
  }
  return runs;
}

}  // namespace beamsift
