// The drift search's calibration: unpacking, the layout of the band, the bandpass fit and coarse channels.

#include <numeric>

#include "pipeline/core/errors.hpp"
#include "pipeline/samples/noise.hpp"
#include "tests/support/brute_force.hpp"
#include "tests/support/frame.hpp"
#include "tests/support/simd.hpp"

namespace beamsift::test {
namespace {

struct Moments {
  double mean = 0;
  double sigma = 0;
};

Moments moments(const Samples& samples, Range channels) {
  double count = 0;
  double sum = 0;
  double squares = 0;
  for (const auto& row : samples) {
    for (Index c = channels.begin; c < channels.end; ++c) {
      if (std::isnan(row[c])) continue;
      ++count;
      sum += row[c];
      squares += row[c] * row[c];
    }
  }
  return {sum / count, std::sqrt(squares / count - sum * sum / count / count)};
}

template <class Sample>
void check_unpack(SampleType type, bool reversed) {
  const std::vector<Sample> raw{std::numeric_limits<Sample>::lowest(), 1, 2,
                                std::numeric_limits<Sample>::max(),    4, 5};
  Bench bench;
  const Sample* stored = bench.put(raw);
  const std::vector<const std::byte*> rows{reinterpret_cast<const std::byte*>(stored + 3),
                                           reinterpret_cast<const std::byte*>(stored)};
  const Plane plane{bench.room<float>(10), 2, 5};
  bench.queue->unpack({bench.put(rows), type, reversed, 1, 3, plane, NAN});
  const std::vector<float> values = bench.queue->read(plane.data, 10);
  for (int i = 0; i < 10; ++i) {
    const int channel = reversed ? 3 - i % 5 : i % 5 - 1;
    CHECK((channel < 0 || channel > 2 ? std::isnan(values[i])
                                      : values[i] == static_cast<float>(raw[(1 - i / 5) * 3 + channel])));
  }
}

}  // namespace

TEST_CASE("every sample type is unpacked, in either direction", "[backend][kernel]") {
  for_each_instruction_set([] {
    for (const bool reversed : {false, true}) {
      check_unpack<std::uint8_t>(SampleType::uint8, reversed);
      check_unpack<std::int8_t>(SampleType::int8, reversed);
      check_unpack<std::uint16_t>(SampleType::uint16, reversed);
      check_unpack<std::int16_t>(SampleType::int16, reversed);
      check_unpack<float>(SampleType::float32, reversed);
    }
  });
}

TEST_CASE("calibration recovers the true noise under a bandpass, gain steps and bright signals",
          "[backend][kernel]") {
  Scene flat{.header = simulated_header(8, 20011), .seed = 6};
  flat.header.channel_step_mhz *= -1;
  flat.tones = {tone_at(flat.header, 5000, 20, 3000), tone_at(flat.header, 9000, 0, 1e5),
                tone_at(flat.header, 13000, 1, 500, 200)};
  Scene shaped = flat;
  shaped.rolloff = 0.15;
  Frame truth(flat);
  Frame frame(shaped);
  for (Index row = 0; row < 8; ++row) {
    for (Index c = 0; c < 20011; ++c) frame.at(row, c) *= std::pow(1e8F, static_cast<float>(row - 4));
  }
  for_each_instruction_set([&] {
    Samples errors = Calibrated(frame).samples();
    for (Index row = 0; row < 8; ++row) {
      for (Index c = 0; c < 20011; ++c) {
        const double expected = (truth.at(row, c) - 1) / std::sqrt(2 / degrees_of_freedom(flat.header));
        errors[row][c] = (errors[row][c] - expected) / std::max(1.0, expected);
      }
    }
    // A cubic through n samples errs by about 2 / sqrt(n), and the shortest fits have 1024.
    for (Index first = 0; first < 20000; first += 500) {
      CAPTURE(first);
      const Moments error = moments(errors, {first, first + 500});
      REQUIRE_THAT(error.mean, near(0, 0.06));
      REQUIRE(error.sigma < 0.11);
    }
  });
}

TEST_CASE("skewed noise is calibrated to zero mean and unit variance", "[backend]") {
  for (const double degrees : {2.0, 4.0, 8.0, 32.0, 204.0}) {
    for (const Index channels : {2048, 131072}) {
      CAPTURE(degrees, channels);
      const Scene scene{.header = simulated_header((1 << 21) / channels, channels, 1, degrees / 4),
                        .seed = 7};
      const Moments noise =
          moments(Calibrated(Frame(scene), {.max_rate_hz_s = 0, .window_s = 1e9}).samples(), {0, channels});
      // The widest box of a long window adds 10^5 samples, so this bias would be about one sigma there.
      CHECK_THAT(noise.mean, near(0, 0.003));
      CHECK_THAT(noise.sigma, near(1, 0.015));
    }
  }
}

TEST_CASE("missing, infinite, constant and masked samples are left out", "[backend][kernel]") {
  Scene scene{.header = simulated_header(6, 8192), .seed = 8};
  scene.header.channel_step_mhz *= -1;
  Frame frame(scene);
  std::fill_n(&frame.at(2, 0), 8192, 0.0F);
  frame.at(0, 10) = NAN;
  frame.at(1, 20) = INFINITY;
  for (Index row = 0; row < 6; ++row) {
    for (Index c = 3000; c <= 5000; ++c) frame.at(row, c) *= 50;
  }
  Calibrated calibrated(frame, {}, {{Mask::Unit::channels, 3000, 5000}});
  CHECK(calibrated.valid == 5 * (8192 - 2001) - 2);
  const Samples samples = calibrated.samples();
  CHECK((std::isnan(samples[0][10]) && std::isnan(samples[1][20]) && std::isnan(samples[2][77]) &&
         std::isnan(samples[3][5000])));
  for (const Range beside : {Range{2500, 3000}, Range{5001, 5500}}) {
    CHECK_THAT(moments(samples, beside).mean, near(0, 0.06));
    CHECK_THAT(moments(samples, beside).sigma, near(1, 0.06));
  }
}

TEST_CASE("a cut of the band is contiguous, covers what was asked, and fits its bounds") {
  Random random(9);
  for (int round = 0; round < 300; ++round) {
    const Index coarse = random.integer(16, Index{1} << random.integer(5, 18));
    const Index channels = coarse * random.integer(1, 40);
    const Index begin = random.integer(0, channels - 1);
    const Range wanted{begin, random.integer(begin + 1, channels)};
    CAPTURE(coarse, channels, wanted.begin, wanted.end);
    const BandLayout layout(coarse);
    const Range support = layout.support(wanted);
    REQUIRE(support.within(wanted.widened(layout.reach()).within({0, channels})) == support);
    const BandLayout::Cut cut = layout.cut(wanted, 0);
    REQUIRE(std::ssize(cut.segments) <= layout.max_segments(support.size()));
    REQUIRE(std::ssize(cut.pieces) <= layout.max_pieces(support.size()));
    Index at = support.begin;
    bool sound = true;
    for (const Segment& segment : cut.segments) {
      sound = sound && segment.begin == at && segment.length <= kMaxSegment &&
              (segment.piece >= 0 || !wanted.overlaps({at, at + segment.length}));
      at += segment.length;
    }
    for (const Piece& piece : cut.pieces)
      sound = sound && piece.begin / coarse == (piece.begin + piece.length - 1) / coarse;
    REQUIRE(sound);
    REQUIRE(at == support.end);
  }
}

TEST_CASE("the coarse channel size comes from the user, then the header, then known products") {
  Header header = simulated_header(16, Index{4} * 1048576);
  CHECK(find_coarse_channels(header, {}).size == 1048576);
  CHECK(find_coarse_channels(header, {}).dc_spike);
  header.telescope_id = 9;
  CHECK(find_coarse_channels(header, {}).size == 262144);
  CHECK_FALSE(find_coarse_channels(header, {}).dc_spike);
  header.coarse_size = 65536;
  CHECK(find_coarse_channels(header, {}).size == 65536);
  CHECK(find_coarse_channels(header, {.coarse_size = 4096}).size == 4096);
  CHECK_FALSE(find_coarse_channels(header, {.dc_spike = false}).dc_spike);
  CHECK_THROWS_AS(find_coarse_channels(header, {.coarse_size = 1000}), InputError);
  header = simulated_header(16, 100000, 2);
  CHECK(find_coarse_channels(header, {}).size == 100000);
  header.coarse_size = 65536;  // a cut-out that kept its nfpc
  CHECK(find_coarse_channels(header, {}).fitted == 100000);
  CHECK_FALSE(find_coarse_channels(header, {}).dc_spike);
}

TEST_CASE("the GBT's products are known by the width of their channels, even in a piece") {
  for (const Index size : {1048576, 1024, 8}) {
    Header header = simulated_header(16, 64 * size, 2929687.5 / static_cast<double>(size));
    CHECK(find_coarse_channels(header, {}).size == size);
    header.first_channel_mhz = header.frequency_mhz(3);
    header.channels = 5 * size - 1;
    const CoarseChannels piece = find_coarse_channels(header, {});
    CHECK((piece.size == size && piece.fitted == header.channels));
    if (size > 8) CHECK(piece.dc_spike == (header.channels - 1 - (size / 2 - 3)) % size);
    // Older headers are half a channel lower.
    header.first_channel_mhz = header.frequency_mhz(0.5);
    CHECK(find_coarse_channels(header, {}).dc_spike == piece.dc_spike);
  }
}

TEST_CASE("the tail of chi-squared matches tabulated quantiles") {
  CHECK_THAT(tail_probability(100, (149.449 - 100) / std::sqrt(200)), near(1e-3, 2e-5));
  CHECK_THAT(tail_probability(10, (29.588 - 10) / std::sqrt(20)), near(1e-3, 1e-4));
}

}  // namespace beamsift::test
