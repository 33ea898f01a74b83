// Faults that users have met in drift searches. Reported S/N scatters by 1 around the ideal.

#include "tests/support/catch.hpp"
#include "tests/support/frame.hpp"

namespace beamsift::test {
namespace {

// Each tone has one candidate at its full S/N, and there is no other.
Found check_all_found(const Scene& scene, const SearchSetup& how = {}, double loss = 0.05) {
  Found found = search(scene, how);
  CHECK(found.candidates.size() == scene.tones.size() + scene.impulses.size());
  for (const Tone& tone : scene.tones) {
    CAPTURE(scene.header.channel_at(tone.frequency_mhz), tone.drift_hz_s);
    const double snr = candidate_of(found, scene.header, tone).snr;
    CHECK(snr > (1 - loss) * tone.snr - 3.5);
    CHECK(snr < 1.05 * tone.snr + 3.5);
  }
  return found;
}

Scene gbt(Index channels, std::uint64_t seed) {
  return {.header = simulated_header(16, channels), .seed = seed};
}

}  // namespace

TEST_CASE("a weak tone parallel to a strong one is found, at either drift limit", "[backend]") {
  for (const double limit : {1.0, 10.0}) {
    for (const double rate : {-5.0, 0.7, 3.0}) {
      for (const double apart : {500.0, -40.0, 12.0}) {
        CAPTURE(limit, rate, apart);
        Scene scene = gbt(32768, 20);
        scene.tones = {tone_at(scene.header, 16000, rate, 200),
                       tone_at(scene.header, 16000 + apart, rate, 30)};
        check_all_found(scene, {.drift = {.max_rate_hz_s = limit}});
      }
    }
  }
}

TEST_CASE("a drifter beside a bright stationary tone is found, even if it crosses it", "[backend][kernel]") {
  for (const double rate : {-20.0, -3.0, -0.5, 0.6, 8.0}) {
    for (const double bright : {1e3, 1e6}) {
      CAPTURE(rate, bright);
      Scene scene = gbt(16384, 21);
      scene.tones = {tone_at(scene.header, 8000, 0, bright), tone_at(scene.header, 8030, rate, 20)};
      const Found found = check_all_found(scene);
      const Candidate stationary = candidate_of(found, scene.header, scene.tones[0]);
      CHECK((stationary.verdict == Verdict::rfi && stationary.reason == "zero drift" &&
             tone_of(stationary).drift_hz_s == 0));
      CHECK(candidate_of(found, scene.header, scene.tones[1]).verdict == Verdict::candidate);
    }
  }
}

TEST_CASE("faint stationary tones are RFI, and tones that cross two channels are not", "[backend]") {
  Scene scene = gbt(65536, 22);
  for (int i = 0; i < 60; ++i) {
    scene.tones.push_back(
        tone_at(scene.header, 1000 + 1000.37 * i, i % 2 == 0 ? 0 : 0.14, 16, i % 4 == 0 ? 1 + i / 8 : 0));
  }
  const Found found = check_all_found(scene);
  for (const Tone& tone : scene.tones) {
    const Candidate candidate = candidate_of(found, scene.header, tone);
    CAPTURE(tone.width_hz, candidate.id, candidate.snr, tone_of(candidate).drift_hz_s,
            tone_of(candidate).width_hz);
    CHECK((candidate.verdict == Verdict::rfi) == (tone.drift_hz_s == 0));
  }
}

TEST_CASE("drift is right to a step for any number of spectra", "[backend]") {
  for (const Index spectra : {2, 3, 17, 57, 2048}) {
    const bool deep = spectra == 2048;
    Scene scene{.header = simulated_header(spectra, 16384, 2.8, deep ? 0.17 : 6), .seed = 23};
    const double top = deep ? 0.24 : 8;
    for (const double share : {-0.97, -0.41, 0.29, 0.83}) {
      scene.tones.push_back(tone_at(scene.header, 8192.3 + 6000 * share, top * share, 100));
    }
    CAPTURE(spectra);
    const Found found = check_all_found(scene, {.drift = {.max_rate_hz_s = 4}});
    const double step_hz_s = 2.8 / (static_cast<double>(spectra - 1) * scene.header.spectrum_s);
    for (const Tone& tone : scene.tones) {
      const Candidate candidate = candidate_of(found, scene.header, tone);
      CHECK_THAT(tone_of(candidate).drift_hz_s, near(tone.drift_hz_s, step_hz_s));
      CHECK_THAT(candidate.frequency_mhz, near(tone.frequency_mhz, 2.8e-6));
    }
  }
}

TEST_CASE("one spectrum is searched, though it cannot show drift", "[backend][kernel]") {
  Scene scene{.header = simulated_header(1, 8192), .seed = 24};
  scene.tones = {tone_at(scene.header, 3000, 0, 30)};
  CHECK(check_all_found(scene).candidates.at(0).verdict == Verdict::candidate);
}

TEST_CASE("tones at the drift limit and at every level's edge keep their S/N", "[backend]") {
  for (const double limit_hz_s : {4.0, 10.0}) {
    for (const double snr : {14.0, 60.0}) {
      Scene scene = gbt(262144, 25);
      const double limit = limit_hz_s * scene.header.spectrum_s / scene.header.channel_hz();
      for (const double rate : {1.0, 2.0, 3.0, 3.05, 4.0, 6.0, 6.1, 8.0, 12.0, 12.2, 16.0, 24.0, 24.4, 32.0,
                                48.0, 48.8, 64.0, limit}) {
        for (const double sign : {-1.0, 1.0}) {
          const double channel = 10000 + 6000.3 * static_cast<double>(scene.tones.size());
          if (rate <= limit) scene.tones.push_back(tone_at(scene.header, channel, sign * rate, snr));
        }
      }
      check_all_found(scene, {.drift = {.max_rate_hz_s = limit_hz_s}}, 0.03);
    }
  }
}

TEST_CASE("a frame and its mirror image give the same candidates", "[backend]") {
  Scene scene = gbt(10007, 26);
  scene.tones = {tone_at(scene.header, 2000.2, 4.4, 30), tone_at(scene.header, 7000.7, -13, 25)};
  const Found found = check_all_found(scene);
  Frame frame(scene);
  frame.mirror();
  const Found mirrored = search(frame);
  REQUIRE(mirrored.candidates.size() == found.candidates.size());
  for (std::size_t i = 0; i < found.candidates.size(); ++i) {
    CHECK_THAT(mirrored.candidates[i].frequency_mhz, near(found.candidates[i].frequency_mhz, 1e-10));
    CHECK(tone_of(mirrored.candidates[i]).drift_hz_s == tone_of(found.candidates[i]).drift_hz_s);
    CHECK(mirrored.candidates[i].snr == found.candidates[i].snr);
  }
}

TEST_CASE("any number of channels is searched from end to end", "[backend]") {
  for (const Index channels : {100, 1023, 100000}) {
    CAPTURE(channels);
    Scene scene = gbt(channels, 27);
    scene.tones = {tone_at(scene.header, 0.2, 1.2, 30),
                   tone_at(scene.header, static_cast<double>(channels - 1), -0.8, 30)};
    check_all_found(scene);
  }
}

TEST_CASE("a track that leaves the band is measured on the part inside", "[backend]") {
  Scene scene = gbt(8192, 28);
  scene.tones = {tone_at(scene.header, 100, -20, 40), tone_at(scene.header, 8192 + 210, -20, 40)};
  for (const Candidate& candidate : check_all_found(scene, {}, 0.1).candidates)
    CHECK_THAT(candidate.valid_fraction, near(0.33, 0.04));
}

TEST_CASE("equal tones keep equal S/N across a coarse channel, and its DC spike gives nothing", "[backend]") {
  for (const Index coarse : {16384, 1048576}) {
    CAPTURE(coarse);
    Scene scene = gbt(2 * coarse, 29);
    scene.header.coarse_size = coarse;
    scene.rolloff = 0.1;
    scene.dc_spike = true;
    const auto size = static_cast<double>(coarse);
    // The second crosses the spike, and the last the edge between two coarse channels.
    for (const double channel : {0.01 * size, 0.5 * size - 20, 0.95 * size, 1.4 * size, size - 20}) {
      scene.tones.push_back(tone_at(scene.header, channel, 2.5, 50));
    }
    check_all_found(scene);
  }
}

TEST_CASE("a very bright sample is one candidate, and hides no tone that it lies on", "[backend][kernel]") {
  for (const double sigmas : {300.0, 1e4, 1e9}) {
    CAPTURE(sigmas);
    Scene scene = gbt(16384, 30);
    scene.tones = {tone_at(scene.header, 12000, 2, 20)};
    scene.impulses = {{7, 4000, sigmas}, {5, 12010, sigmas}};
    const Found found = search(scene);
    REQUIRE(found.candidates.size() == 3);
    for (int i = 0; i < 2; ++i) {
      CHECK(found.candidates[i].reason.starts_with("impulse"));
      CHECK_THAT(std::abs(scene.header.channel_at(found.candidates[i].frequency_mhz) - 8005), near(4005, 1));
    }
    CHECK(candidate_of(found, scene.header, scene.tones[0]).verdict == Verdict::candidate);
  }
}

TEST_CASE("a signal 200 channels wide is one candidate, faint or bright", "[backend]") {
  for (const Index channels : {4096, 65536}) {
    for (const double snr : {30.0, 300.0, 1e5}) {
      for (const double rate : {0.0, 9.0}) {
        CAPTURE(channels, snr, rate);
        Scene scene = gbt(channels, 31);
        scene.tones = {tone_at(scene.header, 0.45 * static_cast<double>(channels), rate, snr, 200)};
        const Found found = check_all_found(scene, {}, 0.25);
        CHECK_THAT(tone_of(found.candidates.at(0)).width_hz / scene.header.channel_hz(), near(200, 20));
      }
    }
  }
}

TEST_CASE("a bright tone's leakage into its neighbours is no further candidate", "[backend]") {
  for (const double rate : {0.0, 1.7}) {
    Scene scene = gbt(16384, 32);
    Frame frame(scene);
    for (Index row = 0; row < 16; ++row) {
      for (Index c = 0; c < 16384; ++c) {
        const double offset = static_cast<double>(c) - 8000.3 - rate * static_cast<double>(row);
        frame.at(row, c) += static_cast<float>(3000 / (1 + 10 * offset * offset));
      }
    }
    const Found found = search(frame);
    CHECK(found.candidates.size() == 1);
    CHECK(candidate_of(found, scene.header, tone_at(scene.header, 8000.3, rate, 0)).snr > 1e4);
  }
}

TEST_CASE("each tone of a comb is a candidate, and so is a drifter that crosses it", "[backend]") {
  Scene scene = gbt(16384, 33);
  for (int i = 0; i < 40; ++i)
    scene.tones.push_back(tone_at(scene.header, 7000 + 50 * i, 0, 100 + 37 * (i % 7)));
  scene.tones.push_back(tone_at(scene.header, 7777, 15, 25));
  check_all_found(scene, {}, 0.1);
}

TEST_CASE("a track across a tile's edge is one candidate at full S/N", "[backend][kernel]") {
  Scene scene = gbt(32768, 34);
  for (int i = 1; i < 8; ++i) {
    const double rate = 8.0 * (i - 4);
    scene.tones.push_back(tone_at(scene.header, 4096 * i - 0.5 - 7.5 * rate, rate, 30));
  }
  check_all_found(scene, {.buffer = {.tile_channels = 4096}});
}

TEST_CASE("masks in MHz or channels hide their signals and spoil no neighbour", "[backend]") {
  Scene scene = gbt(16384, 35);
  const Header& header = scene.header;
  scene.tones = {tone_at(header, 6020, 1.5, 30), tone_at(header, 5000, 1, 500)};
  Frame frame(scene);
  Random random(36);
  for (Index row = 0; row < 16; ++row) {
    for (Index c = 3000; c <= 6000; ++c) frame.at(row, c) *= static_cast<float>(random.real(1, 100));
  }
  const Found by_channel = search(frame, {.masks = {{Mask::Unit::channels, 3000, 6000}}});
  const Found by_mhz =
      search(frame, {.masks = {{Mask::Unit::mhz, header.frequency_mhz(6000), header.frequency_mhz(3000)},
                               {Mask::Unit::mhz, 1, 2}}});
  REQUIRE((by_channel.candidates.size() == 1 && by_mhz.candidates.size() == 1));
  CHECK_THAT(candidate_of(by_channel, header, scene.tones[0]).snr, near(30, 3.5));
  CHECK(by_mhz.candidates[0].snr == by_channel.candidates[0].snr);
  CHECK(by_mhz.outcome.samples.valid_fraction() == (16384 - 3001) / 16384.0);
}

}  // namespace beamsift::test
