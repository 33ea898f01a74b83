// The samples that are kept of a stream for its cut-outs, and the memory that they are kept in.

#include "pipeline/cutout/recording.hpp"
#include "tests/support/backend.hpp"
#include "tests/support/catch.hpp"

namespace beamsift::test {

TEST_CASE("a recording puts heaps of any width in order, in slabs of either size") {
  const Index heap_channels = GENERATE(5, 16, 32, 64);
  const Index room_bytes = GENERATE(6, 64) * kMebibyte;
  constexpr Index kSubBands = 15;
  const HeapShape heaps{100, heap_channels};
  Header header;
  header.channels = kSubBands * heap_channels;
  header.sample_type = SampleType::uint8;
  const Region all{{0, 3 * kMebibyte / header.channels}, {0, header.channels}};
  const auto sample = [](Index spectrum, Index channel) {
    return static_cast<std::byte>((spectrum * 7 + channel) % 251);
  };
  const Region lost{{200, 300}, Range{3, 4}.scaled(heap_channels)};

  const RecordingRoom room = std::make_shared<std::atomic<Index>>(room_bytes);
  auto recording = std::make_shared<beamsift::Recording>(std::vector{header}, kOpenEnded,
                                                         std::make_shared<SlabStore>(header, 1, room));
  // Blocks start in the middle of a heap, and each time's heaps have arrived from the last sub-band down.
  constexpr Index kBlock = 1037;
  for (Index first = 0; first < all.spectra.end; first += kBlock) {
    const Range spectra = Range{first, first + kBlock}.within(all.spectra);
    const Range times = spectra.blocks(heaps.spectra);
    Stream::Delivery delivery{.heap_starts = std::vector<Index>(times.size() * kSubBands, -1)};
    std::vector<std::byte> samples;
    for (Index heap = times.size() * kSubBands - 1; heap >= 0; --heap) {
      const Region part{
          Range{0, 1}.shifted(times.begin + heap / kSubBands).scaled(heaps.spectra).within(spectra),
          Range{0, 1}.shifted(heap % kSubBands).scaled(heap_channels)};
      if (part.spectra == lost.spectra && part.channels == lost.channels) {
        delivery.gaps.push_back({lost});
        continue;
      }
      delivery.heap_starts[heap] = std::ssize(samples) / heap_channels;
      for (Index i = 0; i < part.spectra.size() * heap_channels; ++i)
        samples.push_back(
            sample(part.spectra.begin + i / heap_channels, part.channels.begin + i % heap_channels));
    }
    recording->add(0, {spectra, all.channels}, {samples.data(), header.channels}, delivery, heaps);
  }

  std::vector<std::byte> read(all.spectra.size() * header.channels);
  std::vector<Gap> gaps = recording->view(0, 0)->read(all, {read.data(), header.channels}, pool());
  std::erase_if(gaps, [&](const Gap& gap) { return gap.region.spectra.within(all.spectra).empty(); });
  REQUIRE(gaps.size() == 1);
  CHECK((gaps[0].region.spectra == lost.spectra && gaps[0].region.channels == lost.channels));
  Index wrong = 0;
  for (Index i = 0; i < std::ssize(read); ++i) {
    const Index spectrum = i / header.channels;
    const Index channel = i % header.channels;
    const bool missing = lost.spectra.contains(spectrum) && lost.channels.contains(channel);
    if (!missing && read[i] != sample(spectrum, channel)) ++wrong;
  }
  CHECK(wrong == 0);
  CHECK(*room <= room_bytes - std::ssize(read));
  recording.reset();
  CHECK(*room == room_bytes);
}

TEST_CASE("a store keeps its stock between uses, and takes more only from the room") {
  Header header;
  header.channels = 1024;
  header.sample_type = SampleType::uint8;
  const RecordingRoom room = std::make_shared<std::atomic<Index>>(10 * kMebibyte);
  auto store = std::make_shared<SlabStore>(header, 2, room);
  REQUIRE(store->slab_spectra() == 1024);
  // Each beam needs three slabs for these spectra, unless the share is too small for that.
  const auto [share_mib, stock_mib] = GENERATE(table<Index, Index>({{100, 6}, {4, 4}}));
  store->stock_up(2048, share_mib * kMebibyte);
  for (int use = 0; use < 2; ++use) {
    CHECK(*room == (10 - stock_mib) * kMebibyte);
    std::map<std::byte*, SlabStore::Slab> slabs;
    while (const SlabStore::Slab slab = store->take()) REQUIRE(slabs.emplace(slab.get(), slab).second);
    CHECK(slabs.size() == 10);
    CHECK(*room == 0);
  }
  SlabStore::Slab last = std::exchange(store, nullptr)->take();
  last[kMebibyte - 1] = {};
  last.reset();
  CHECK(*room == 10 * kMebibyte);
}

TEST_CASE("mapped blocks are apart, outlive their mapper, and start on a huge page if they fill one") {
  const Index bytes = GENERATE(Index{kHugePageBytes}, kMebibyte + 1);
  // These are more than the mapper maps at once.
  std::vector<MappedMemory> blocks(200);
  {
    BlockMapper mapper(bytes);
    for (MappedMemory& block : blocks) block = mapper.take();
  }
  std::ranges::sort(blocks);
  REQUIRE(blocks.front());
  for (std::size_t i = 1; i < blocks.size(); ++i) {
    REQUIRE(blocks[i].get() - blocks[i - 1].get() >= bytes);
    if (bytes == kHugePageBytes) REQUIRE(reinterpret_cast<std::uintptr_t>(blocks[i].get()) % bytes == 0);
    blocks[i - 1].reset();
    REQUIRE(blocks[i].get()[0] == std::byte{});
    REQUIRE(blocks[i].get()[bytes - 1] == std::byte{});
  }
}

}  // namespace beamsift::test
