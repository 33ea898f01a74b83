#include "pipeline/graph/block_reader.hpp"

#include "pipeline/drift/tile.hpp"
#include "pipeline/graph/thread_pool.hpp"

namespace beamsift {

BlockReader::BlockReader(const DriftPlan& plan, const MemoryPlan& memory, std::span<Source* const> sources,
                         MultibeamBuffer& buffer, ThreadPool& pool, GapList& gaps)
    : plan_(plan),
      memory_(memory),
      sources_(sources),
      buffer_(buffer),
      pool_(pool),
      gaps_(gaps),
      missing_(plan.beams) {}

Range BlockReader::next_spectra() const {
  return Range{stripe_, stripe_ + 1}.scaled(memory_.buffer.stripe_spectra).within({0, plan_.header.spectra});
}

Range BlockReader::next_times() const { return next_spectra().shifted(memory_.ring_time(tile_, 0)); }

std::vector<Gap> BlockReader::read_beam(Index beam, Region region) {
  Source* source = sources_[beam];
  const Range times = next_times();
  const Range present = region.spectra.within({0, source != nullptr ? source->header().spectra : 0});
  std::vector<Gap> gaps;
  if (!present.empty())
    gaps = source->read({present, region.channels}, buffer_.host_rows(beam, times.begin), pool_);
  if (present.size() < region.spectra.size()) {
    gaps.push_back({{{region.spectra.begin + present.size(), region.spectra.end}, region.channels},
                    source != nullptr ? "this beam ends early" : "this beam could not be opened"});
  }
  buffer_.commit(beam, times, region.channels.size() * sample_bytes(plan_.header.sample_type));
  return gaps;
}

std::vector<Block> BlockReader::read_stripe() {
  const Header& header = plan_.header;
  const Tile tile(plan_, memory_.core_channels, tile_);
  const Range spectra = next_spectra();
  std::vector<std::vector<Gap>> gaps(plan_.beams);
  pool_.for_each(plan_.beams, 1, [&](Index beam) {
    gaps[beam] = read_beam(beam, {spectra, header.reordered(tile.loaded)});
  });

  for (Index beam = 0; beam < plan_.beams; ++beam) {
    std::erase_if(missing_[beam],
                  [&](const Region& old) { return old.spectra.end <= plan_.window(window_).begin; });
    for (Gap& gap : gaps[beam]) {
      missing_[beam].push_back({gap.region.spectra, header.reordered(gap.region.channels)});
      gap.region.channels = gap.region.channels.within(header.reordered(tile.core));
      gaps_.add(beam, gap);
    }
  }

  std::vector<Block> blocks;
  for (; window_ < plan_.windows && plan_.window(window_).end <= spectra.end; ++window_) {
    for (Index beam = 0; beam < plan_.beams; ++beam) {
      blocks.push_back({tile_, window_, beam, missing_[beam]});
      for (Region& region : blocks.back().missing)
        region.spectra = region.spectra.shifted(-plan_.window(window_).begin);
    }
  }
  if (++stripe_ == memory_.stripes_per_tile) {
    ++tile_;
    stripe_ = window_ = 0;
    missing_.assign(plan_.beams, {});
  }
  return blocks;
}

void BlockReader::abandon(const std::string& reason) {
  for (; !done(); ++tile_, window_ = 0) {
    const Range spectra{window_ == 0 ? 0 : plan_.window(window_ - 1).end, plan_.header.spectra};
    const Range channels = plan_.header.reordered(Tile(plan_, memory_.core_channels, tile_).core);
    for (Index beam = 0; beam < plan_.beams; ++beam) gaps_.add(beam, {{spectra, channels}, reason});
  }
}

}  // namespace beamsift
