// How many simulated tones the drift search finds, and how many candidates noise alone gives it.

#include "tests/support/catch.hpp"
#include "tests/support/frame.hpp"

namespace beamsift::test {
namespace {

Recovery recover(const Header& header, double max_rate_hz_s, Index tones, double snr) {
  Scene scene{.header = header, .seed = 50, .rolloff = 0.1};
  scene.tones = random_tones(header, {0, header.channels}, tones, max_rate_hz_s, snr, 51);
  SceneSource source(scene);
  return score(std::span(&scene, 1),
               search({&source}, {.drift = {.max_rate_hz_s = max_rate_hz_s}}).candidates);
}

}  // namespace

TEST_CASE("99% of tones of S/N 20 are found at their full S/N, and 95% of those of S/N 13", "[backend]") {
  struct Shape {
    Header header;
    double max_rate_hz_s;
    Index tones;
  };
  for (const auto& [header, rate, tones] : {Shape{simulated_header(16, 4 << 20), 4, 600},
                                            Shape{simulated_header(64, 1 << 19, 1.594, 5.017), 10, 150},
                                            Shape{simulated_header(512, 1 << 16, 2, 0.5), 4, 100}}) {
    CAPTURE(header.spectra);
    const Recovery strong = recover(header, rate, tones, 20);
    CHECK(100 * strong.found >= 99 * tones);
    CHECK_THAT(strong.mean_kept, near(1, 0.05));
    CHECK(strong.other_records <= tones - strong.found);
    CHECK(100 * recover(header, rate, tones, 13).found >= 95 * tones);
  }
}

TEST_CASE("noise alone gives no candidate, however skewed", "[backend]") {
  for (const Header& header : {simulated_header(16, 2 << 20), simulated_header(32, 1 << 19, 1.397, 1.432),
                               simulated_header(512, 1 << 15, 2, 0.5)}) {
    CAPTURE(header.spectra);
    CHECK(recover(header, 10, 0, 0).other_records == 0);
    CHECK(DriftPlan(header, 1, {}, {}).expected_false_alarms(header.spectra) < 0.01);
  }
}

TEST_CASE("the forecast of false alarms is right to a factor of three", "[backend]") {
  for (const auto& [header, snr] :
       {std::pair(simulated_header(16, 1 << 20), 5.5), std::pair(simulated_header(4, 1 << 20, 1, 1), 8.0)}) {
    const DriftSettings settings{.max_rate_hz_s = 4, .snr = snr};
    const double expected = DriftPlan(header, 1, settings, {}).expected_false_alarms(header.spectra);
    const auto candidates = static_cast<double>(
        search(Scene{.header = header, .seed = 52}, {.drift = settings}).candidates.size());
    CAPTURE(header.spectra, expected, candidates);
    CHECK((candidates > expected / 3 && candidates < 3 * expected));
  }
}

}  // namespace beamsift::test
