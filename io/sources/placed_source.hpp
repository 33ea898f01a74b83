#pragma once

// Lays recordings end to end in time, and reads across their joins.

#include <memory>
#include <span>

#include "pipeline/core/source.hpp"

namespace beamsift {

// One recording in a sequence. Spectra count from the start of the whole sequence.
struct PlacedSource {
  // Places a recording whose start time is nearest to spectrum `origin`. It follows `before`, which is null
  // for the first recording.
  //
  // A recorder's clock and its count of spectra slowly drift apart. So if this recording `continues` the one
  // before, and `origin` is one spectrum away from that one's end, its first spectrum is repeated or left
  // out. That keeps all times right, and leaves no gap.
  PlacedSource(std::shared_ptr<Source> recording, Index origin, const PlacedSource* before, bool continues);

  Index end() const { return first + source->header().spectra; }

  std::shared_ptr<Source> source;
  Index first;  // where the recording's own spectrum 0 lies
  Index begin;  // the first spectrum that it supplies, which is within one of `first`
};

// Reads as Source::read does, from recordings that are in order of time. Spectra that no recording supplies
// are returned as gaps.
std::vector<Gap> read_placed(std::span<const PlacedSource> recordings, Region region, Rows out,
                             ThreadPool& pool);

}  // namespace beamsift
