#include <atomic>
#include <set>

#include "pipeline/graph/bounded_queue.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/frame.hpp"

namespace beamsift::test {
namespace {

// Calls `before` ahead of each read.
class Observed final : public Frame {
 public:
  Observed(const Scene& scene, std::function<void(Region)> before)
      : Frame(scene), before_(std::move(before)) {}
  std::vector<Gap> read(Region region, Rows out, ThreadPool& threads) override {
    before_(region);
    return Frame::read(region, out, threads);
  }

 private:
  std::function<void(Region)> before_;
};

// Nine windows, with a tone in each.
Scene long_scene() {
  Scene scene{.header = simulated_header(100, 4096), .seed = 14};
  scene.tones = {tone_at(scene.header, 1000, 3.3, 90)};
  return scene;
}

Outcome run(Source& source, const RunHooks& hooks) {
  const DriftPlan plan(source.header(), 1, {}, {});
  return SearchGraph(search_for(plan), plan_memory(plan, backend().limits(), {}), backend(), pool())
      .run(supply_from(std::vector{&source}), hooks);
}

}  // namespace

TEST_CASE("closing a queue drains it, and aborting discards") {
  BoundedQueue<int> drained(2);
  BoundedQueue<int> aborted(2);
  CHECK((drained.push(1) && aborted.push(1)));
  drained.close();
  aborted.abort();
  CHECK_FALSE(drained.push(2));
  CHECK(drained.pop() == 1);
  CHECK_FALSE(drained.pop().has_value());
  CHECK_FALSE(aborted.pop().has_value());
}

TEST_CASE("a pool runs each iteration of nested loops once, and passes errors on") {
  ThreadPool threads(4);
  std::vector<std::atomic<int>> visits(1000);
  threads.for_each(10, 1,
                   [&](Index i) { threads.for_each(100, 7, [&](Index j) { ++visits[100 * i + j]; }); });
  CHECK(std::ranges::count(visits, 1, [](const auto& count) { return count.load(); }) == 1000);
  CHECK_THROWS_WITH(threads.for_each(100, 1,
                                     [](Index i) {
                                       if (i == 50) throw std::runtime_error("fifty");
                                     }),
                    "fifty");
}

TEST_CASE("a long observation is read once, and its windows' lines share a track", "[backend][kernel]") {
  const Scene scene = long_scene();
  Index spectra_read = 0;
  Observed source(scene, [&](Region region) { spectra_read += region.spectra.size(); });
  const Found found = search({&source});
  CHECK(spectra_read == 100);
  CHECK(found.outcome.uploaded_bytes == Index{100} * 4096 * 4);
  REQUIRE(found.candidates.size() == 9);
  for (int i = 0; i < 9; ++i) {
    const Candidate& line = found.candidates[i];
    CHECK(matches(scene.header, scene.tones[0], line));
    CHECK_THAT(line.time_s, near((10 * i + 0.5) * scene.header.spectrum_s, 1e-9));
    CHECK_THAT(line.snr, near(90 * std::sqrt(0.2), 4));
    CHECK(line.track_id == found.candidates[0].id);
  }
}

TEST_CASE("two signals keep their own tracks through windows and tiles, and where they cross", "[backend]") {
  Scene scene{.header = simulated_header(75, 8192), .seed = 15};
  scene.tones = {tone_at(scene.header, 3700, 9, 120), tone_at(scene.header, 4300, -6, 60)};
  const Found found = search(scene, {.buffer = {.tile_channels = 2048}});
  REQUIRE(found.candidates.size() == 14);
  std::set<std::pair<bool, std::string>> tracks;
  std::set<std::string> names;
  for (const Candidate& line : found.candidates) {
    CHECK((matches(scene.header, scene.tones[0], line) || matches(scene.header, scene.tones[1], line)));
    tracks.emplace(tone_of(line).drift_hz_s > 0, line.track_id);
    names.insert(line.track_id);
  }
  CHECK(tracks.size() == 2);
  CHECK(names.size() == 2);
}

TEST_CASE("a signal in several beams is one line, and a beam with no data stalls nothing",
          "[backend][kernel]") {
  const Header header = simulated_header(16, 8192);
  const auto common = [&](double snr) { return tone_at(header, 2000, -7, snr); };
  const Tone lone = tone_at(header, 6000, 2, 25);
  Frame first(Scene{.header = header, .seed = 1, .tones = {common(20)}});
  Frame second(Scene{.header = header, .seed = 2, .tones = {lone}});
  Frame fourth(Scene{.header = header, .seed = 3, .tones = {common(40)}});
  const Found found = search({&first, &second, nullptr, &fourth}, {.buffer = {.tile_channels = 2048}});
  CHECK(found.candidates.size() == 2);
  const Candidate shared = candidate_of(found, header, common(0));
  CHECK(shared.beam == 3);
  REQUIRE(shared.beams.size() == 2);
  CHECK((shared.beams[0].beam == 0 && shared.beams[1].beam == 3 && shared.beams[1].snr == shared.snr));
  CHECK_THAT(shared.beams[0].snr, near(20, 3.5));
  CHECK(candidate_of(found, header, lone).beam == 1);
  CHECK(found.outcome.samples.valid_fraction() == 0.75);
  REQUIRE(found.outcome.gaps.joined().size() == 1);
  CHECK(found.outcome.gaps.joined()[0].beam == 2);
}

TEST_CASE("what cannot be read is left out, whatever the buffer holds there", "[backend]") {
  const Scene scene = long_scene();
  Frame frame(scene);
  frame.unreadable = {{{{42, 46}, {500, 3000}}, "damaged"}};
  for (Index row = 42; row < 46; ++row) frame.at(row, 2500) = 1e9;
  const Found found = search(frame, {.buffer = {.tile_channels = 1024}});
  REQUIRE(found.candidates.size() == 9);
  for (int i = 0; i < 9; ++i)
    CHECK_THAT(found.candidates[i].valid_fraction, near(i == 3 || i == 4 ? 0.8 : 1, 1e-3));
  const std::vector<BeamGap> gaps = found.outcome.gaps.joined();
  REQUIRE(gaps.size() == 1);
  CHECK((gaps[0].gap.region.spectra == Range{42, 46} && gaps[0].gap.region.channels == Range{500, 3000}));
}

TEST_CASE("a stop drains what was read, and records the rest", "[backend]") {
  std::stop_source stop;
  Observed source(long_scene(), [&](Region region) {
    if (region.spectra.end == 40) stop.request_stop();
  });
  std::size_t written = 0;
  const Outcome outcome =
      run(source, {.write = [&](const std::vector<Candidate>& lines) { written += lines.size(); },
                   .stop = stop.get_token()});
  CHECK(outcome.stopped);
  CHECK(written == 3);
  REQUIRE(outcome.gaps.joined().size() == 1);
  CHECK(outcome.gaps.joined()[0].gap.region.spectra == Range{40, 100});
}

TEST_CASE("an error in the first or last stage stops them all, and is the one reported", "[backend]") {
  Observed failing(long_scene(), [](Region region) {
    if (region.spectra.begin == 50) throw std::runtime_error("reading");
  });
  CHECK_THROWS_WITH(run(failing, {.write = [](const std::vector<Candidate>&) {}}), "reading");
  Frame sound(long_scene());
  CHECK_THROWS_WITH(
      run(sound, {.write = [](const std::vector<Candidate>&) { throw std::runtime_error("writing"); }}),
      "writing");
}

TEST_CASE("with too little room for seeds, the strongest are kept and the rest counted",
          "[backend][kernel]") {
  Scene scene{.header = simulated_header(16, 65536), .seed = 16};
  for (int i = 0; i < 6; ++i)
    scene.tones.push_back(tone_at(scene.header, 5000 + 10000 * i, 0.5, 15 + 10 * i));
  const Found found = search(scene, {.drift = {.max_seeds = 2}});
  CHECK(found.outcome.dropped >= 4);
  REQUIRE(found.candidates.size() == 2);
  CHECK(matches(scene.header, scene.tones[5], found.candidates[0]));
  CHECK(matches(scene.header, scene.tones[4], found.candidates[1]));
}

}  // namespace beamsift::test
