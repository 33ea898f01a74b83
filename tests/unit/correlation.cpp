#include "pipeline/beams/canceller.hpp"
#include "tests/support/backend.hpp"
#include "tests/support/catch.hpp"

namespace beamsift::test {

TEST_CASE("a patch's covariance is of the places where no reference is beyond the clip",
          "[backend][kernel]") {
  // The last patch is short. A GPU takes the widest clip by another way.
  constexpr Index kWidth = 2 * kPatchSamples + 512;
  for (const auto& [beams, clip] : {std::pair<Index, float>{20, 5.3F}, {9, 15.9F}, {16, 20}}) {
    CAPTURE(beams, clip);
    const BeamField field(beams, {});
    Stack stack{nullptr, true, Stack::spacing(kWidth), 1, kWidth, kPatchSamples};
    Random random(beams);
    std::vector<std::int16_t> samples(field.searched() * stack.beam_samples);
    const auto limit = static_cast<int>(clip * kHistorySigma);
    for (Index place = 0; place < kWidth; ++place) {
      const double shared = place < kPatchSamples ? random.normal() : 0;
      const bool spoilt = place % 1024 < 300;
      for (Index beam = 0; beam < beams; ++beam) {
        std::int16_t& sample = samples[beam * stack.beam_samples + place];
        sample = to_history(static_cast<float>(shared + random.normal()));
        if (spoilt && random.chance(0.02))
          sample = static_cast<std::int16_t>(
              std::array{limit, limit + 1, -limit, -limit - 1, 32767}[random.integer(0, 4)]);
        if (spoilt && (random.chance(0.05) || place % 1024 < 10)) sample = kAbsent;
      }
    }
    Bench bench;
    stack.samples = bench.put(samples);
    const Canceller::Workspace work(field, stack, bench.arena);
    CancelReport report;
    Canceller(field, work, clip, pulse_kind().kernels.beams(*bench.queue)).train(stack, report);

    const auto references = std::ssize(field.references);
    for (Index patch = 0; patch < stack.patches(); ++patch) {
      std::vector<double> products(Index{kReferences} * kReferences);
      double count = 0;
      stack.for_each_place(patch, 0, 1, [&](Index place) {
        std::vector<int> own;
        for (const Index beam : field.references) own.push_back(samples[beam * stack.beam_samples + place]);
        if (std::ranges::count(own, kAbsent) == references) return;
        std::ranges::replace(own, kAbsent, 0);
        if (std::ranges::max(own) > limit || std::ranges::min(own) < -limit) return;
        ++count;
        for (Index i = 0; i < references * references; ++i)
          products[i / references * kReferences + i % references] +=
              own[i / references] * own[i % references];
      });
      const PatchSummary summary = bench.queue->read(work.arrays.summaries + patch, 1).front();
      CHECK(summary.count == count);
      CHECK(summary.active == (patch == 0 ? 1 : 0));
      const auto covariance =
          bench.queue->read(work.arrays.covariances + patch * std::ssize(products), std::ssize(products));
      for (std::size_t i = 0; i < products.size(); ++i)
        REQUIRE_THAT(covariance[i], near(products[i] / count / (kHistorySigma * kHistorySigma), 1e-3));
    }
  }
}

}  // namespace beamsift::test
