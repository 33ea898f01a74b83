#include "io/spead/timeline.hpp"
#include "pipeline/graph/plan.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/pulses.hpp"

namespace beamsift::test {
namespace {

// The lines of the frames, sent as heaps in a random order within each timestamp. Those that are lost are
// added to the frames' unreadable parts.
Found search_as_heaps(std::vector<Frame>& beams, const SearchSettings& search, const BufferSettings& buffer,
                      HeapShape shape, double loss, Random& random) {
  Header header = beams.front().header();
  const SpeadLayout layout{.heap = shape,
                           .sample_type = SampleType::float32,
                           .beams = std::ssize(beams),
                           .channels = header.channels,
                           .clock_hz = 1,
                           .timestamp_step = 1};
  std::shared_ptr<io::Feed> feed;
  io::SpeadContext context{.settings = {.buffer_s = 0, .layout = layout},
                           .began = [&](auto began) { feed = std::move(began); }};
  context.pool.reserve(header.spectra);
  io::Timeline timeline(context, 0);
  std::vector<float> samples(shape.spectra * shape.channels);
  for (Index time = 0; time * shape.spectra < header.spectra; ++time) {
    const Range spectra = Range{time, time + 1}.scaled(shape.spectra).within({0, header.spectra});
    std::multimap<double, Index> order;
    for (Index heap = 0; heap < layout.heaps_at_once(); ++heap) order.emplace(random.real(0, 1), heap);
    for (const auto& [key, heap] : order) {
      Frame& beam = beams[heap / layout.sub_bands()];
      const Index sub_band = heap % layout.sub_bands();
      const Region region{spectra, Range{sub_band, sub_band + 1}.scaled(shape.channels)};
      beam.read(region, {reinterpret_cast<std::byte*>(samples.data()), layout.row_bytes()}, pool());
      if (random.chance(loss)) {
        beam.unreadable.push_back({region, "heaps were lost"});
      } else {
        const auto bytes = std::as_bytes(std::span(samples).first(spectra.size() * shape.channels));
        REQUIRE_FALSE(timeline.place({time, heap / layout.sub_bands(), sub_band, bytes}, {}));
      }
    }
  }
  timeline.end({}, {});

  header.spectra = kOpenEnded;
  const Plan plan = make_plan(header, layout.beams, search);
  const MemoryPlan memory = plan_memory(plan, backend().limits(), buffer, {Intake::Kind::stream, shape});
  Found found;
  const auto write = [&](const std::vector<Candidate>& lines) {
    std::ranges::copy(lines, std::back_inserter(found.lines));
  };
  found.outcome = SearchGraph(plan, memory, backend(), pool()).run(*feed, {write});
  feed->close({});
  return found;
}

void require_same_as_files(const Found& streamed, std::vector<Frame>& beams, const SearchSettings& search) {
  std::vector<Source*> sources(beams.size());
  std::ranges::transform(beams, sources.begin(), [](Frame& frame) { return &frame; });
  const Found filed =
      run_graph(make_plan(beams.front().header(), std::ssize(beams), search), sources, {}, backend());
  REQUIRE(filed.lines.size() >= beams.size());
  REQUIRE(streamed.lines.size() == filed.lines.size());
  for (std::size_t i = 0; i < filed.lines.size(); ++i) {
    const auto measures = [](const Candidate& line) {
      return std::tie(line.name, line.track, line.snr, line.time_s, line.frequency_mhz, line.dm,
                      line.drift_hz_s, line.valid_fraction);
    };
    CAPTURE(streamed.lines[i], filed.lines[i]);
    CHECK((measures(streamed.lines[i]) == measures(filed.lines[i])));
  }
  CHECK(streamed.outcome.spectra == filed.outcome.spectra);
  CHECK(streamed.outcome.samples.valid == filed.outcome.samples.valid);
  CHECK(streamed.outcome.gaps.spectra_touched({0, kOpenEnded}) ==
        filed.outcome.gaps.spectra_touched({0, kOpenEnded}));
}

}  // namespace

TEST_CASE("pulses in heaps of any shape and order give the lines of their files",
          "[backend][kernel][streams]") {
  Random random(1);
  const SearchSettings search{.pulse = {.dm_max = 150, .max_width_s = 0.02}};
  for (const HeapShape shape :
       {HeapShape{512, 16}, HeapShape{300, 1}, HeapShape{1, 64}, HeapShape{1100, 32}}) {
    CAPTURE(shape.spectra, shape.channels);
    std::vector<Frame> beams;
    for (std::uint64_t beam = 0; beam < 4; ++beam) {
      const Header header = pulse_header(2.3, 64);
      beams.push_back(pulse_frame(
          {header, beam, random_pulses(header, {.count = 2, .dm_max = 140, .max_width_s = 0.01}, beam)}));
      if (shape.spectra == 300) beams.back().mirror();
    }
    require_same_as_files(search_as_heaps(beams, search, {}, shape, 0.02, random), beams, search);
  }
}

TEST_CASE("tones in heaps of any shape and order give the lines of their files", "[backend][streams]") {
  Random random(2);
  const SearchSettings search{.drift = {.max_rate_hz_s = 0.5, .window_s = 200}};
  for (const HeapShape shape :
       {HeapShape{1, 1500}, HeapShape{4, 250}, HeapShape{64, 3}, HeapShape{2, 12000}}) {
    CAPTURE(shape.spectra, shape.channels);
    std::vector<Frame> beams;
    for (std::uint64_t beam = 0; beam < 2; ++beam) {
      const Header header = simulated_header(31, 12000, 2.8, 18.25);
      beams.emplace_back(
          Scene{.header = header, .seed = beam, .tones = random_tones(header, {0, 12000}, 3, 0.5, 40, beam)});
      if (shape.spectra == 4) beams.back().mirror();
    }
    require_same_as_files(search_as_heaps(beams, search, {.tile_channels = 3000}, shape, 0.02, random), beams,
                          search);
  }
}

}  // namespace beamsift::test
