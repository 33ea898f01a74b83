// Fuzzes a SPEAD input, all but its socket. The input is a list of datagrams. Each follows one byte that
// gives its length, and one that gives its sender and the time that passes. The observations that result are
// read in full, and must hold every heap that was counted as expected.

#include "io/spead/sequencer.hpp"
#include "pipeline/core/thread_pool.hpp"
#include "tests/fuzz/fuzzer.hpp"

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace beamsift;
  const SpeadLayout layout{.heap = {4, 2}, .beams = 2, .channels = 4, .clock_hz = 10, .timestamp_step = 1};
  io::SpeadContext context{.settings = {.buffer_s = 0, .layout = layout}};
  std::vector<std::shared_ptr<io::Feed>> feeds;
  context.began = [&](auto feed) { feeds.push_back(std::move(feed)); };
  context.pool.reserve(1);
  io::Sequencer sequencer(context);
  Instant now = Instant{} + std::chrono::hours(1);
  for (std::span rest(data, size); rest.size() >= 2;) {
    const std::span wire = rest.subspan(2, std::min<std::size_t>(rest[0], rest.size() - 2));
    const std::vector datagram(wire.begin(), wire.end());
    sequencer.add({.port = rest[1] % 4}, std::as_bytes(std::span(datagram)), now);
    sequencer.tick(now += std::chrono::milliseconds(rest[1] / 4 * (rest[1] / 4) * 3));
    rest = rest.subspan(2 + wire.size());
  }
  sequencer.end(io::Sequencer::End::finished, now);

  ThreadPool pool(1);
  Index frames = 0;
  for (const auto& feed : feeds) {
    Index end = 0;
    for (std::optional<Range> shed = Range{}; shed; shed = feed->skip_shed()) {
      end = feed->await(kOpenEnded).spectra;
      const Region region{{shed->end, end}, {0, layout.channels}};
      std::vector<std::byte> rows(region.spectra.size() * layout.channels);
      for (Index beam = 0; beam < layout.beams && !rows.empty(); ++beam)
        feed->read(beam, region, {rows.data(), layout.channels}, pool);
    }
    frames += ceil_div(end, layout.heap.spectra);
  }
  test::expect(frames * layout.heaps_per_frame() == context.traffic.heaps_expected);
  return 0;
}
