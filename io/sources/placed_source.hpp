#pragma once

#include <memory>
#include <span>

#include "pipeline/core/source.hpp"

namespace beamsift {

// One recording among others that follow each other in time. Spectra count from the start of them all.
struct PlacedSource {
  // Puts a recording whose start time is nearest to spectrum `origin` after `before`, which may be null.
  //
  // A recorder's clock and its spectra slowly part. So if this one `continues` the other, and `origin` is a
  // spectrum away from that one's end, a spectrum is repeated or left out. That keeps all times right, with
  // no gap.
  PlacedSource(std::shared_ptr<Source> recording, Index origin, const PlacedSource* before, bool continues);

  Index end() const { return first + source->header().spectra; }

  std::shared_ptr<Source> source;
  Index first;  // the place of its first spectrum
  Index begin;  // of the spectra that it supplies
};

// As Source::read. Time that none supplies is a gap.
std::vector<Gap> read_placed(std::span<const PlacedSource> recordings, Region region, Rows out,
                             ThreadPool& pool);

}  // namespace beamsift
