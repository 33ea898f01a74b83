#pragma once

#include "tests/support/catch.hpp"
#include "tests/support/pulses.hpp"

namespace beamsift::test {

// Checks a pulse that has half of its channels after the data's end, and one that has half before their
// start. The band must span an octave. `delay_per_dm_s` is the dispersion delay across it at a DM of 1.
inline void check_cut_tracks(const Header& header, double delay_per_dm_s, double width_s,
                             const PulseSettings& settings) {
  // Half of the channels arrive within 0.26 of the dispersion delay.
  const double half_s = 600 * delay_per_dm_s * 0.26;
  for (const double time_s : {header.duration_s() - half_s, -half_s}) {
    CAPTURE(time_s);
    const PulseScene scene{header, 3, {{time_s, 600, 40, width_s}}};
    const Found found = search_pulses(scene, {.pulse = settings});
    CHECK(found.candidates.size() == 1);
    const Candidate candidate = candidate_of(found, header, scene.pulses[0]);
    CHECK_THAT(candidate.valid_fraction, near(0.5, 0.03));
    CHECK_THAT(candidate.snr, near(40 * std::sqrt(0.5), 3.5));
    CHECK(candidate.verdict == Verdict::candidate);
  }
}

}  // namespace beamsift::test
