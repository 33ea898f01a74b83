#include "pipeline/graph/removal_tally.hpp"

#include <utility>

namespace beamsift {
namespace {

// Replaces `pieces` by the parts of them that lie outside `taken`.
void cut_away(std::vector<Region>& pieces, const Region& taken) {
  for (Index i = std::ssize(pieces) - 1; i >= 0; --i) {
    const auto [spectra, channels] = pieces[i];
    if (!spectra.overlaps(taken.spectra) || !channels.overlaps(taken.channels)) continue;
    pieces.erase(pieces.begin() + i);
    const Range shared = spectra.within(taken.spectra);
    for (const Region& rest :
         {Region{{spectra.begin, shared.begin}, channels}, Region{{shared.end, spectra.end}, channels},
          Region{shared, {channels.begin, taken.channels.begin}},
          Region{shared, {taken.channels.end, channels.end}}}) {
      if (!rest.spectra.empty() && !rest.channels.empty()) pieces.push_back(rest);
    }
  }
}

void add_to_beam(std::vector<Index>& beams, Index beam, Index samples) {
  if (beam >= std::ssize(beams)) beams.resize(beam + 1);
  beams[beam] += samples;
}

}  // namespace

void AxisTally::add_step(Index place, Index size, Index samples) {
  const auto change = [&](Index bin, Index by) {
    if (by != 0 && (changes_[bin] += by) == 0) changes_.erase(bin);
  };
  const Index bin = floor_div(place, size);
  const Index before = place - bin * size;
  change(bin, samples * (size - before));
  change(bin + 1, samples * before);
}

// Each old bin is one place of a new bin of two.
void AxisTally::double_bins() {
  for (const auto& [bin, change] : std::exchange(changes_, {})) add_step(bin, 2, change);
  bin_size_ *= 2;
}

void AxisTally::add(Range places, Index samples) {
  if (places.empty()) return;
  add_step(places.begin, bin_size_, samples);
  add_step(places.end, bin_size_, -samples);
  while (changes_.size() > kMostRuns) double_bins();
}

void AxisTally::add(const std::vector<std::pair<Range, Index>>& counts) {
  if (counts.empty()) return;
  Range all = counts.front().first;
  for (const auto& [places, samples] : counts) all = all.hull(places);
  // The changes are first added up in an array, unless that would be mostly empty.
  if (all.size() > 4 * std::ssize(counts)) {
    for (const auto& [places, samples] : counts) add(places, samples);
    return;
  }
  std::vector<Index> changes(all.size() + 1);
  for (const auto& [places, samples] : counts) {
    changes[places.begin - all.begin] += samples;
    changes[places.end - all.begin] -= samples;
  }
  for (Index i = 0; i <= all.size(); ++i) add_step(all.begin + i, bin_size_, changes[i]);
  while (changes_.size() > kMostRuns) double_bins();
}

void AxisTally::add(const AxisTally& other) {
  while (bin_size_ < other.bin_size_) double_bins();
  for (const auto& [bin, change] : other.changes_) add_step(bin, bin_size_ / other.bin_size_, change);
  while (changes_.size() > kMostRuns) double_bins();
}

std::vector<AxisTally::Run> AxisTally::runs() const {
  std::vector<Run> runs;
  Index count = 0;
  Index since = 0;
  for (const auto& [bin, change] : changes_) {
    if (count > 0) runs.push_back({Range{since, bin}.scaled(bin_size_), count * (bin - since)});
    count += change;
    since = bin;
  }
  return runs;
}

void RemovalTally::add(const std::vector<Excision>& excisions, Index first) {
  for (std::size_t wanted = 0; wanted < causes.size(); ++wanted) {
    CauseTally& tally = causes[wanted];
    std::vector<std::pair<Range, Index>> channels;
    std::vector<std::pair<Range, Index>> spectra;
    for (const auto& [beam, region, cause] : excisions) {
      if (static_cast<std::size_t>(cause) != wanted) continue;
      channels.emplace_back(region.channels, region.spectra.size());
      spectra.emplace_back(region.spectra.shifted(first), region.channels.size());
      add_to_beam(tally.beams, beam, region.spectra.size() * region.channels.size());
    }
    tally.channels.add(channels);
    tally.spectra.add(spectra);
  }
}

void RemovalTally::add(const RemovalTally& other) {
  for (std::size_t cause = 0; cause < causes.size(); ++cause) {
    const CauseTally& more = other.causes[cause];
    causes[cause].channels.add(more.channels);
    causes[cause].spectra.add(more.spectra);
    for (Index beam = 0; beam < std::ssize(more.beams); ++beam)
      add_to_beam(causes[cause].beams, beam, more.beams[beam]);
  }
}

// This sweeps through each beam's time, and compares an impulse only with those that have not yet ended.
std::vector<Excision> without_overlaps(std::vector<Excision> excisions) {
  std::ranges::stable_sort(excisions, {},
                           [](const Excision& one) { return std::pair(one.beam, one.region.spectra.begin); });
  std::vector<Excision> apart;
  std::vector<Excision> lasting;
  std::vector<Region> pieces;
  for (const Excision& next : excisions) {
    if (next.region.spectra.empty() || next.region.channels.empty()) continue;
    pieces = {next.region};
    if (next.cause == Excision::Cause::impulse) {
      std::erase_if(lasting, [&](const Excision& earlier) {
        return earlier.beam != next.beam || earlier.region.spectra.end <= next.region.spectra.begin;
      });
      for (const Excision& earlier : lasting) cut_away(pieces, earlier.region);
      lasting.push_back(next);
    }
    for (const Region& piece : pieces) apart.push_back({next.beam, piece, next.cause});
  }
  return apart;
}

}  // namespace beamsift
