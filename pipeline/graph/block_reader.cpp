#include "pipeline/graph/block_reader.hpp"

#include "pipeline/core/thread_pool.hpp"

namespace beamsift {

BlockReader::BlockReader(const Search& search, const MemoryPlan& memory, std::span<Source* const> sources,
                         MultibeamBuffer& buffer, ThreadPool& pool, GapList& gaps)
    : search_(search),
      memory_(memory),
      sources_(sources),
      buffer_(buffer),
      pool_(pool),
      gaps_(gaps),
      missing_(sources.size()) {}

Range BlockReader::next_spectra() const {
  return Range{stripe_, stripe_ + 1}
      .scaled(memory_.buffer.stripe_spectra)
      .within({0, search_.header().spectra});
}

Range BlockReader::window(Index index) const { return search_.window(index, search_.header().spectra); }

Range BlockReader::next_times() const { return next_spectra().shifted(memory_.ring_time(tile_, 0)); }

std::vector<Gap> BlockReader::read_beam(Index beam, Region region) {
  Source* source = sources_[search_.beam_read(beam)];
  const Range times = next_times();
  const Range present = region.spectra.within({0, source != nullptr ? source->header().spectra : 0});
  std::vector<Gap> gaps;
  if (!present.empty())
    gaps = source->read({present, region.channels}, buffer_.host_rows(beam, times.begin), pool_);
  if (present.size() < region.spectra.size()) {
    gaps.push_back({{{region.spectra.begin + present.size(), region.spectra.end}, region.channels},
                    source != nullptr ? "this beam ends early" : "this beam could not be opened"});
  }
  buffer_.commit(beam, times, region.channels.size() * sample_bytes(search_.header().sample_type));
  return gaps;
}

std::vector<Block> BlockReader::read_stripe() {
  const Header& header = search_.header();
  const Range spectra = next_spectra();
  std::vector<std::vector<Gap>> gaps(std::ssize(sources_));
  pool_.for_each(std::ssize(sources_), 1, [&](Index beam) {
    gaps[beam] = read_beam(beam, {spectra, header.reordered(search_.loaded(tile_))});
  });

  for (Index beam = 0; beam < std::ssize(sources_); ++beam) {
    std::erase_if(missing_[beam],
                  [&](const Region& old) { return old.spectra.end <= window(window_).begin; });
    for (Gap& gap : gaps[beam]) {
      missing_[beam].push_back({gap.region.spectra, header.reordered(gap.region.channels)});
      gap.region.channels = gap.region.channels.within(header.reordered(search_.core(tile_)));
      gaps_.add(search_.beam_read(beam), gap);
    }
  }

  std::vector<Block> blocks;
  const Index windows = search_.windows(header.spectra);
  for (; window_ < windows && window(window_).end <= spectra.end; ++window_) {
    for (Index group = 0; group < memory_.beam_groups(); ++group) {
      Block& block = blocks.emplace_back(
          Block{.tile = tile_,
                .window = window_,
                .spectra = window(window_),
                .beams = memory_.beams_of(group),
                .times = window(window_).shifted(memory_.ring_time(tile_, 0)),
                .next_time = window_ + 1 < windows ? memory_.ring_time(tile_, window(window_ + 1).begin)
                                                   : memory_.ring_time(tile_ + 1, 0)});
      for (Index beam = block.beams.begin; beam < block.beams.end; ++beam) {
        for (Region& region : block.missing.emplace_back(missing_[beam]))
          region.spectra = region.spectra.shifted(-window(window_).begin);
      }
    }
  }
  if (++stripe_ == memory_.stripes_per_tile) {
    ++tile_;
    stripe_ = window_ = 0;
    missing_.assign(std::ssize(sources_), {});
  }
  return blocks;
}

void BlockReader::abandon(const std::string& reason) {
  for (; !done(); ++tile_, window_ = 0) {
    const Range spectra{window_ == 0 ? 0 : window(window_ - 1).end, search_.header().spectra};
    const Range channels = search_.header().reordered(search_.core(tile_));
    for (Index beam = 0; beam < std::ssize(sources_); ++beam) gaps_.add(beam, {{spectra, channels}, reason});
  }
}

}  // namespace beamsift
