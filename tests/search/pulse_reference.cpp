// The whole search against a brute force that shares no code with it.

#include "pipeline/samples/noise.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/pulses.hpp"

namespace beamsift::test {
namespace {

struct BestBox {
  double snr = 0;
  double dm = 0;
  double time_s = 0;
  double width_s = 0;
};

double delay_s(const Header& header, double dm, double mhz) {
  const double top_mhz =
      std::max(header.first_channel_mhz, header.frequency_mhz(static_cast<double>(header.channels - 1)));
  return 4148.808 * dm * (1 / (mhz * mhz) - 1 / (top_mhz * top_mhz));
}

// Every width and time at one DM, on the raw samples and their true mean and deviation.
void try_dm(Frame& frame, double dm, double low_mhz, double high_mhz, Range times, BestBox& best) {
  const Header& header = frame.header();
  std::vector<double> series(times.size());
  double channels = 0;
  for (Index channel = 0; channel < header.channels; ++channel) {
    const double mhz = header.frequency_mhz(static_cast<double>(channel));
    if (mhz < low_mhz || mhz > high_mhz) continue;
    const Index first = times.begin + std::llround(delay_s(header, dm, mhz) / header.spectrum_s);
    for (Index i = 0; i < times.size(); ++i) series[i] += frame.at(first + i, channel) - 1;
    ++channels;
  }
  for (Index start = 0; start < times.size(); ++start) {
    double sum = 0;
    for (Index end = start + 1; end <= times.size(); ++end) {
      sum += series[end - 1];
      const auto width = static_cast<double>(end - start);
      const double snr = sum / std::sqrt(width * channels * 2 / degrees_of_freedom(header));
      if (snr > best.snr)
        best = {snr, dm, (static_cast<double>(times.begin + start) + width / 2) * header.spectrum_s,
                width * header.spectrum_s};
    }
  }
}

}  // namespace

TEST_CASE("the best DM, time and width agree with a brute force on random shapes", "[backend]") {
  Random random(11);
  double kept = 0;
  constexpr int kShapes = 24;
  for (int shape = 0; shape < kShapes; ++shape) {
    const Index channels = random.integer(16, shape % 8 == 0 ? 2200 : 400);
    const double top_mhz = std::exp(random.real(std::log(150), std::log(8000)));
    const double band_mhz = top_mhz * random.real(0.1, 0.7);
    Header header = simulated_header(random.integer(5000, 7000), channels,
                                     1e6 * band_mhz / static_cast<double>(channels), random.real(2e-4, 2e-3));
    header.first_channel_mhz = top_mhz;
    const double dm_per_spectrum =
        header.spectrum_s / delay_s(header, 1, header.frequency_mhz(static_cast<double>(channels - 1)));
    const double delay = random.real(50, std::min(2000.0, 20.0 * static_cast<double>(channels)));
    const double width = std::exp(random.real(0, 3));
    const DispersedPulse pulse{random.real(1500, 2500) * header.spectrum_s, delay * dm_per_spectrum, 30,
                               width * header.spectrum_s};
    Frame frame = pulse_frame({header, static_cast<std::uint64_t>(shape), {pulse}});
    if (shape % 2 == 1) frame.mirror();
    CAPTURE(shape, channels, top_mhz, band_mhz, delay, width);

    const Found found =
        search_pulses(frame, {.pulse = {.dm_max = pulse.dm * random.real(1, 2), .rfi_dm = 0}});
    CHECK(found.candidates.size() == 1);
    const Candidate candidate = candidate_of(found, header, pulse);
    BestBox best;
    const double smeared = width + delay / static_cast<double>(channels);
    const Index centre = std::llround(pulse.time_s / header.spectrum_s);
    for (int step = -24; step <= 24; ++step) {
      try_dm(frame, (delay + step * smeared / 16) * dm_per_spectrum, pulse_of(candidate).band_low_mhz,
             pulse_of(candidate).band_high_mhz, Range{centre, centre}.widened(std::llround(3 * smeared) + 3),
             best);
    }
    CHECK_THAT(candidate.snr / best.snr, near(1, 0.05));
    CHECK_THAT(pulse_of(candidate).dm, near(best.dm, best.width_s / header.spectrum_s * dm_per_spectrum));
    CHECK_THAT(candidate.time_s, near(best.time_s, 0.5 * best.width_s));
    CHECK_THAT(std::log2(pulse_of(candidate).width_s / best.width_s), near(0, 0.6));
    kept += candidate.snr / best.snr / kShapes;
  }
  CHECK_THAT(kept, near(0.995, 0.015));
}

}  // namespace beamsift::test
