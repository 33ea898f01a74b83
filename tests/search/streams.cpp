#include <set>
#include <thread>

#include "io/spead/timeline.hpp"
#include "pipeline/graph/search.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/pulses.hpp"

namespace beamsift::test {
namespace {

// Frames on their way to a search as heaps, in a random order within each timestamp.
struct HeapSender {
  // The receiver has room for a reader that needs `lookahead` spectra.
  HeapSender(std::vector<Frame>& frames, HeapShape shape, Index lookahead)
      : beams(frames),
        layout{.heap = shape,
               .sample_type = SampleType::float32,
               .beams = std::ssize(frames),
               .channels = frames.front().header().channels,
               .clock_hz = 1,
               .timestamp_step = 1} {
    context.pool.reserve(lookahead);
  }

  // Heaps that are lost are added to the frames' unreadable parts.
  void send(Range times, double loss) {
    const HeapShape shape = layout.heap;
    std::vector<float> samples(shape.spectra * shape.channels);
    for (Index time = times.begin; time < times.end; ++time) {
      const Range spectra =
          Range{time, time + 1}.scaled(shape.spectra).within({0, beams.front().header().spectra});
      std::multimap<double, Index> order;
      for (Index heap = 0; heap < layout.heaps_per_frame(); ++heap) order.emplace(random.real(0, 1), heap);
      for (const auto& [key, heap] : order) {
        const Index beam = heap / layout.sub_bands();
        const Index sub_band = heap % layout.sub_bands();
        const Region region{spectra, Range{sub_band, sub_band + 1}.scaled(shape.channels)};
        beams[beam].read(region, {reinterpret_cast<std::byte*>(samples.data()), layout.row_bytes()}, pool());
        if (random.chance(loss)) {
          beams[beam].unreadable.push_back({region, "heaps were lost"});
        } else {
          timeline.place({time, beam, sub_band,
                          std::as_bytes(std::span(samples).first(spectra.size() * shape.channels))},
                         {});
        }
      }
    }
  }

  Found search(const SearchSettings& settings, const BufferSettings& buffer) {
    Header header = beams.front().header();
    header.spectra = kOpenEnded;
    const auto plan = plan_search(header, layout.beams, settings);
    const MemoryPlan memory =
        plan->plan_memory(backend().limits(), buffer, {Intake::Kind::stream, layout.heap});
    Found found;
    const auto write = [&](const std::vector<Candidate>& lines) {
      std::ranges::copy(lines, std::back_inserter(found.candidates));
    };
    found.outcome = SearchGraph(plan, memory, backend(), pool()).run(supply_from(*feed), {write});
    return found;
  }

  std::vector<Frame>& beams;
  SpeadLayout layout;
  io::SpeadContext context{.settings = {.buffer_s = 0, .layout = layout},
                           .began = [this](auto began) { feed = std::move(began); }};
  std::shared_ptr<io::Feed> feed;
  io::Timeline timeline{context, 0, kUnixEpochMjd};
  Random random{1};
};

Found search_as_heaps(std::vector<Frame>& beams, const SearchSettings& search, const BufferSettings& buffer,
                      HeapShape shape) {
  const Index spectra = beams.front().header().spectra;
  HeapSender sender(beams, shape, spectra);
  sender.send({0, ceil_div(spectra, shape.spectra)}, 0.02);
  sender.timeline.end({}, {});
  return sender.search(search, buffer);
}

// Sends the first frames before the search starts, so that some are shed, and the rest once it has caught up.
Found search_after_shedding(Frame frame, const SearchSettings& search, HeapShape shape, Index first_frames) {
  std::vector<Frame> beams{std::move(frame)};
  const Header& header = beams.front().header();
  HeapSender sender(beams, shape, lookahead(header, search, {}));
  sender.send({0, first_frames}, 0);
  const std::jthread rest([&] {
    while (!sender.context.pool.mostly_free()) std::this_thread::yield();
    sender.send({first_frames, ceil_div(header.spectra, shape.spectra)}, 0);
    sender.timeline.end({}, {});
  });
  return sender.search(search, {});
}

void require_same_as_files(const Found& streamed, std::vector<Frame>& beams, const SearchSettings& search) {
  std::vector<Source*> sources(beams.size());
  std::ranges::transform(beams, sources.begin(), [](Frame& frame) { return &frame; });
  const Found filed =
      run_graph(plan_search(beams.front().header(), std::ssize(beams), search), sources, {}, backend());
  REQUIRE(filed.candidates.size() >= beams.size());
  REQUIRE(streamed.candidates.size() == filed.candidates.size());
  for (std::size_t i = 0; i < filed.candidates.size(); ++i) {
    const auto measures = [](const Candidate& line) {
      return std::tuple(line.id, line.track_id, line.snr, line.time_s, line.frequency_mhz,
                        line.kind->slant(line), line.valid_fraction);
    };
    CAPTURE(streamed.candidates[i], filed.candidates[i]);
    CHECK((measures(streamed.candidates[i]) == measures(filed.candidates[i])));
  }
  CHECK(streamed.outcome.spectra == filed.outcome.spectra);
  CHECK(streamed.outcome.samples.valid == filed.outcome.samples.valid);
  CHECK(streamed.outcome.gaps.spectra_touched({0, kOpenEnded}) ==
        filed.outcome.gaps.spectra_touched({0, kOpenEnded}));
}

}  // namespace

TEST_CASE("pulses in heaps of any shape and order give the lines of their files",
          "[backend][kernel][streams]") {
  const SearchSettings search = settings_with(PulseSettings{.dm_max = 150, .max_width_s = 0.02});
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
    require_same_as_files(search_as_heaps(beams, search, {}, shape), beams, search);
  }
}

TEST_CASE("tones in heaps of any shape and order give the lines of their files", "[backend][streams]") {
  const SearchSettings search = settings_with(DriftSettings{.max_rate_hz_s = 0.5, .window_s = 200});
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
    require_same_as_files(search_as_heaps(beams, search, {.tile_channels = 3000}, shape), beams, search);
  }
}

TEST_CASE("after shed data the pulse search goes on, with the right times", "[backend][streams]") {
  const PulseScene scene{
      pulse_header(7, 64), 1, {{0.5, 100, 20, 0.004}, {4, 100, 20, 0.004}, {6.2, 60, 20, 0.004}}};
  const Found found = search_after_shedding(
      pulse_frame(scene), settings_with(PulseSettings{.dm_max = 150, .max_width_s = 0.02}), {100, 2}, 58);
  REQUIRE(found.candidates.size() == 2);
  for (const Index i : {0, 2}) CHECK(candidate_of(found, scene.header, scene.pulses[i]).snr > 16);
  const std::vector<BeamGap> gaps = found.outcome.gaps.joined();
  REQUIRE(gaps.size() == 1);
  CHECK((gaps[0].beam == kAllBeams && gaps[0].gap.region.spectra == Range{1900, 5800}));
  CHECK(found.outcome.spectra == 7000);
}

TEST_CASE("after shed data the drift search goes on, if a window fits", "[backend][streams]") {
  const Index spectra = GENERATE(45, 52);
  Scene scene{.header = simulated_header(spectra, 4096, 2.8, 18.25)};
  scene.tones = {tone_at(scene.header, 500, 1, 100)};
  const Found found = search_after_shedding(
      Frame(scene), settings_with(DriftSettings{.max_rate_hz_s = 0.5, .window_s = 140}), {1, 128}, 40);
  std::vector<Index> starts;
  std::set<std::string> names;
  for (const Candidate& line : found.candidates) {
    CHECK(matches(scene.header, scene.tones[0], line));
    starts.push_back(static_cast<Index>(line.time_s / 18.25));
    names.insert(line.id);
  }
  CHECK(starts ==
        (spectra == 45 ? std::vector<Index>{0, 4, 8, 12, 15} : std::vector<Index>{0, 4, 8, 12, 15, 40, 44}));
  CHECK(names.size() == starts.size());
  CHECK(found.outcome.gaps.spectra_lost({0, spectra}, 4096) == (spectra == 45 ? 22 : 17));
}

}  // namespace beamsift::test
