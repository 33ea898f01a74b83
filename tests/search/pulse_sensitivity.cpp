// The pulses come far more often than in a benchmark, and cross each other's tracks.

#include <iostream>

#include "tests/support/catch.hpp"
#include "tests/support/pulses.hpp"

namespace beamsift::test {
namespace {

Recovery recover(const char* name, const PulseScene& scene, const PulseSettings& settings) {
  const Found found = search_pulses(scene, {.pulse = settings});
  Recovery recovery = score(std::vector{scene}, found.candidates);
  std::cout << name << ": found " << recovery.found << " of " << recovery.injected << ", "
            << candidates_in(found) << " as candidates; kept " << recovery.mean_kept << ", 5th percentile "
            << recovery.fifth_percentile_kept() << "; " << recovery.other_records << " other candidates\n";
  CHECK(found.outcome.dropped == 0);
  CHECK(100 * candidates_in(found) >= 98 * std::ssize(found.candidates));
  return recovery;
}

void check_full_band(const char* name, const Header& header, double dm_max, Index count) {
  const PulseScene scene{header, 1, random_pulses(header, {.count = count, .dm_max = 0.9 * dm_max}, 1)};
  const Recovery recovery = recover(name, scene, {.dm_max = dm_max});
  CHECK(recovery.found == count);
  CHECK(recovery.other_records == 0);
  CHECK((recovery.mean_kept >= 0.96 && recovery.mean_kept <= 1.05));
  CHECK(recovery.fifth_percentile_kept() >= 0.87);
}

}  // namespace

TEST_CASE("pulses of S/N 20 keep their S/N in the MeerKAT band", "[backend]") {
  check_full_band("pulse-meerkat", meerkat_pulse_header(90), 5000, 150);
}

TEST_CASE("pulses of S/N 20 keep their S/N in the Parkes band", "[backend]") {
  check_full_band("pulse-parkes", parkes_pulse_header(36), 2000, 60);
}

TEST_CASE("pulses of S/N 12 in a fifth of the band are found", "[backend]") {
  const Header header = meerkat_pulse_header(90);
  PulseScene scene{header, 2, random_pulses(header, {.count = 200, .snr = 12, .dm_max = 4500}, 2)};
  Random random(2);
  for (DispersedPulse& pulse : scene.pulses) {
    pulse.low_mhz = 856 + random.real(0, 0.8) * 856;
    pulse.high_mhz = pulse.low_mhz + 0.2 * 856;
  }
  const Recovery recovery = recover("a fifth of the band", scene, {.dm_max = 5000});
  CHECK(recovery.found >= 190);
  CHECK(recovery.other_records <= 2);
}

TEST_CASE("a source whose noise repeats gives its pulses at their S/N, and nothing else", "[backend]") {
  const Header header = meerkat_pulse_header(20);
  const PulseScene scene{header, 4, random_pulses(header, {.count = 30, .dm_max = 900}, 4)};
  RepeatingPulseSource source(scene);
  const Recovery recovery = score(std::vector{scene}, search_pulses({&source}).candidates);
  CHECK(recovery.found == 30);
  CHECK(recovery.other_records == 0);
  CHECK_THAT(recovery.mean_kept, near(1.02, 0.04));
}

TEST_CASE("noise alone gives no pulse", "[backend]") {
  const Found found = search_pulses(PulseScene{meerkat_pulse_header(30), 3}, {.pulse = {.dm_max = 5000}});
  CHECK(found.candidates.empty());
  CHECK(found.outcome.samples.flagged_fraction() < 1e-3);
}

}  // namespace beamsift::test
