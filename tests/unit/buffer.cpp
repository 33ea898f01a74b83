#include <cstring>
#include <future>
#include <map>

#include "pipeline/buffer/multibeam_buffer.hpp"
#include "pipeline/core/errors.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/frame.hpp"
#include "tests/support/recording_runtime.hpp"

namespace beamsift::test {
namespace {

constexpr Index kUsedBytes = 24;
// The contents of one spectrum, which differ for every beam and time.
std::vector<Index> row_of(Index beam, Index time) { return {beam, time, beam ^ time}; }

void write_stripe(MultibeamBuffer& buffer, const BufferShape& shape, Index stripe) {
  const Range times = Range{stripe, stripe + 1}.scaled(shape.stripe_spectra);
  REQUIRE(buffer.hint_writing(times));
  for (Index beam = 0; beam < shape.beams; ++beam) {
    for (Index time = times.begin; time < times.end; ++time) {
      std::memcpy(buffer.rows_to_write(beam, time).data, row_of(beam, time).data(), kUsedBytes);
    }
    buffer.commit(beam, times, kUsedBytes);
  }
}

// Slides half-overlapping windows over 20 stripes, so that the ring wraps several times, and checks each
// spectrum that a reader sees. Returns how often a sample crossed the bus, on average.
double stream(const BufferShape& shape, std::unique_ptr<Residency> residency,
              const std::function<std::vector<Index>(const std::byte*)>& fetch) {
  constexpr Index kStripes = 20;
  MultibeamBuffer buffer(shape, std::move(residency));
  Index written = 0;
  for (Index first = 0; first + 2 <= kStripes; ++first) {
    for (; written < std::min(first + shape.stripes, kStripes); ++written)
      write_stripe(buffer, shape, written);
    const Range times = Range{first, first + 2}.scaled(shape.stripe_spectra);
    for (Index beam = 0; beam < shape.beams; ++beam) {
      buffer.hint_reading({beam, beam + 1}, times);
      const MultibeamBuffer::BeamView view(buffer, beam, times);
      const std::vector<const std::byte*> rows = addresses_of(view.runs());
      REQUIRE(std::ssize(rows) == times.size());
      for (Index row = 0; row < times.size(); ++row)
        REQUIRE(fetch(rows[row]) == row_of(beam, times.begin + row));
    }
    buffer.release(times.begin + shape.stripe_spectra);
  }
  return static_cast<double>(buffer.uploaded_bytes()) /
         static_cast<double>(kStripes * shape.stripe_spectra * shape.beams * kUsedBytes);
}

BufferShape five_beams(Index device_pages) {
  return {.beams = 5, .stripes = 4, .stripe_spectra = 3, .row_bytes = 32, .device_pages = device_pages};
}

void check_on_backend(ResidencyKind kind) {
  Bench bench;
  const auto fetch = [&](const std::byte* row) {
    return bench.queue->read(reinterpret_cast<const Index*>(row), 3);
  };
  CHECK(stream(five_beams(20), backend().make_residency(five_beams(20), kind), fetch) == 1);
  CHECK(stream(five_beams(3), backend().make_residency(five_beams(3), kind), fetch) > 1);
}

}  // namespace

TEST_CASE("readers see what was written, whether or not the ring fits the device", "[backend][kernel]") {
  check_on_backend(ResidencyKind::explicit_copies);
}

TEST_CASE("the managed residency works on a card", "[.managed]") {
  REQUIRE(backend().name() == "gpu");
  check_on_backend(ResidencyKind::managed);
  Scene scene{.header = simulated_header(40, 50000)};
  scene.tones = random_tones(scene.header, {0, 50000}, 10, 4, 30, 1);
  const Found copied = search(scene, {.buffer = {.tile_channels = 8192}});
  const Found managed =
      search(scene, {.buffer = {.residency = ResidencyKind::managed, .tile_channels = 8192}});
  REQUIRE(copied.candidates.size() >= 10);
  CHECK(std::ranges::equal(copied.candidates, managed.candidates, {}, &Candidate::snr, &Candidate::snr));
}

TEST_CASE("both residencies move a sample once while the ring fits, and at most once a window if not") {
  const auto fetch = [](const std::byte* row) {
    std::vector<Index> values(3);
    std::memcpy(values.data(), row, kUsedBytes);
    return values;
  };
  for (const ResidencyKind kind : {ResidencyKind::explicit_copies, ResidencyKind::managed}) {
    for (const Index device_pages : {20, 9, 5, 2}) {
      CAPTURE(kind, device_pages);
      Calls calls;
      const double crossings =
          stream(five_beams(device_pages), recorded(kind, five_beams(device_pages), calls), fetch);
      CHECK((device_pages == 20 ? crossings == 1 : crossings > 1 && crossings <= 2));
      const bool managed =
          std::ranges::any_of(calls, [](const std::string& call) { return call.starts_with("managed"); });
      CHECK(managed == (kind == ResidencyKind::managed));
    }
  }
}

TEST_CASE("each residency turns hints into its own calls, and drains them before it frees") {
  const BufferShape shape{.beams = 2, .stripes = 1, .stripe_spectra = 3, .row_bytes = 32, .device_pages = 1};
  const auto calls_of = [&](ResidencyKind kind) {
    Calls calls;
    {
      MultibeamBuffer buffer(shape, recorded(kind, shape, calls));
      write_stripe(buffer, shape, 0);
      buffer.hint_reading({1, 2}, {0, 3});
      CHECK(MultibeamBuffer::BeamView(buffer, 1, {0, 3}).upload_s() == 0.5);
      CHECK(MultibeamBuffer::BeamView(buffer, 1, {1, 2}).upload_s() == 0);
    }
    return calls;
  };
  CHECK(calls_of(ResidencyKind::explicit_copies) ==
        Calls{"pinned 192", "device 96", "copy 0", "copy 1", "drain", "free", "free"});
  CHECK(calls_of(ResidencyKind::managed) == Calls{"managed 192", "to host 0 96", "to host 1 96",
                                                  "to device 0 96", "to host 0 96", "to device 1 96", "drain",
                                                  "free"});
}

TEST_CASE("pages that are written on the device never cross the bus, and are never evicted") {
  BufferShape shape = five_beams(20);
  shape.written_on_device = true;
  const auto fetch = [](const std::byte* row) {
    return std::vector(reinterpret_cast<const Index*>(row), reinterpret_cast<const Index*>(row) + 3);
  };
  Calls calls;
  CHECK(stream(shape, recorded(ResidencyKind::explicit_copies, shape, calls), fetch) == 0);
  CHECK(calls == Calls{"device 1920", "drain", "free"});
  // The write hint brings a managed page to the device, before the kernels write it.
  calls.clear();
  CHECK(stream(shape, recorded(ResidencyKind::managed, shape, calls), fetch) == 0);
  Calls expected{"managed 1920"};
  for (Index page = 0; page < 100; ++page)
    expected.push_back("to device " + std::to_string(page % 20) + " 96");
  expected.insert(expected.end(), {"drain", "free"});
  CHECK(calls == expected);
}

TEST_CASE("only the explicit residency may be larger than the card") {
  Calls calls;
  const auto make = [&](ResidencyKind kind) {
    return gpu::make_residency(kind, five_beams(3), std::make_unique<RecordingRuntime>(calls, 1000));
  };
  CHECK_THROWS_AS(make(ResidencyKind::managed), MemoryError);
  CHECK(calls.empty());
  CHECK_NOTHROW(make(ResidencyKind::explicit_copies));
}

TEST_CASE(
    "a card without concurrent managed access is refused the managed residency, before any allocation") {
  Calls calls;
  const auto make = [&](ResidencyKind kind) {
    return gpu::make_residency(kind, five_beams(3),
                               std::make_unique<RecordingRuntime>(calls, 1 << 20, false));
  };
  CHECK_THROWS_AS(make(ResidencyKind::managed), UsageError);
  CHECK(calls.empty());
  CHECK_NOTHROW(make(ResidencyKind::explicit_copies));
}

TEST_CASE("a writer waits for room until the readers release it, or the run is aborted") {
  const BufferShape shape = five_beams(20);
  Calls calls;
  MultibeamBuffer buffer(shape, recorded(ResidencyKind::explicit_copies, shape, calls));
  for (Index stripe = 0; stripe < 4; ++stripe) write_stripe(buffer, shape, stripe);
  auto fifth = std::async(std::launch::async, [&] { return buffer.hint_writing({12, 15}); });
  buffer.release(2);
  CHECK(fifth.wait_for(std::chrono::milliseconds(20)) == std::future_status::timeout);
  buffer.release(3);
  CHECK(fifth.get());
  CHECK_THROWS_AS(MultibeamBuffer::BeamView(buffer, 0, {0, 3}), std::logic_error);
  auto sixth = std::async(std::launch::async, [&] { return buffer.hint_writing({15, 18}); });
  buffer.abort();
  CHECK_FALSE(sixth.get());
}

}  // namespace beamsift::test
