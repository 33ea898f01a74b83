#include "pipeline/graph/stream_reader.hpp"

#include "pipeline/core/thread_pool.hpp"

namespace beamsift {

StreamReader::StreamReader(const Search& search, const MemoryPlan& memory, Stream& stream, Index first,
                           MultibeamBuffer& buffer, ThreadPool& pool, GapList& gaps)
    : search_(search),
      memory_(memory),
      stream_(stream),
      first_(first),
      buffer_(buffer),
      pool_(pool),
      gaps_(gaps) {}

bool StreamReader::await_stripe() {
  if (tile() > 0) return true;
  // Windows that overlap keep the one before, since the last of them ends with the data.
  stream_.release(first_ + (search_.carries_state() ? spectra_.end : spectra_.begin));
  const Stream::Reach reach = stream_.await(first_ + search_.window(window(), kOpenEnded).end);
  const Index length = reach.spectra - first_;
  if (window() >= search_.windows(length)) return false;
  spectra_ = search_.window(window(), length);
  arrived_ = reach.arrived;
  return true;
}

Range StreamReader::next_times() const {
  return Range{0, spectra_.size()}.shifted(stripe_ * memory_.buffer.stripe_spectra);
}

std::vector<Block> StreamReader::read_stripe() {
  const Header& header = search_.header();
  const Range times = next_times();
  const Range loaded = header.reordered(search_.loaded(tile()));
  const Index unit = std::max<Index>(memory_.heaps.channels, 1);
  const Region region{spectra_.shifted(first_), loaded.blocks(unit).scaled(unit)};
  std::vector<Stream::Delivery> deliveries(stream_.beams());
  pool_.for_each(stream_.beams(), 1, [&](Index beam) {
    deliveries[beam] =
        stream_.read(search_.beam_read(beam), region, buffer_.host_rows(beam, times.begin), pool_);
    buffer_.commit(
        beam, times,
        memory_.heaps ? memory_.buffer.row_bytes : loaded.size() * sample_bytes(header.sample_type));
  });

  std::vector<Block> blocks;
  for (Index group = 0; group < memory_.beam_groups(); ++group) {
    Block& block = blocks.emplace_back(Block{.tile = tile(),
                                             .window = window(),
                                             .spectra = spectra_,
                                             .beams = memory_.beams_of(group),
                                             .times = times,
                                             .next_time = times.begin + memory_.buffer.stripe_spectra,
                                             .arrived = arrived_,
                                             .heaps = {region, loaded.begin, {}}});
    for (Index beam = block.beams.begin; beam < block.beams.end; ++beam) {
      std::ranges::copy(deliveries[beam].heap_starts, std::back_inserter(block.heaps.starts));
      std::vector<Region>& missing = block.missing.emplace_back();
      for (Gap& gap : deliveries[beam].gaps) {
        auto& [spectra, channels] = gap.region;
        missing.push_back({spectra.shifted(-region.spectra.begin), header.reordered(channels)});
        channels = channels.within(header.reordered(search_.core(tile())));
        gaps_.add(search_.beam_read(beam), gap);
      }
    }
  }
  ++stripe_;
  return blocks;
}

}  // namespace beamsift
