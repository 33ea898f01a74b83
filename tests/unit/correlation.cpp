#include <numeric>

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

TEST_CASE("patches of floats in several rows get their covariance and their mean, at any width",
          "[backend][kernel]") {
  constexpr Index kCompared = 9;
  constexpr float kClipSigmas = 3;
  const BeamField field(kCompared, {});
  for (const Index columns : {1, 37, 300}) {
    CAPTURE(columns);
    const Index width = 2 * columns + 1;
    Stack stack{nullptr, false, Stack::spacing(9 * width), 9, width, columns};
    Random random(columns);
    std::vector<float> samples(field.searched() * stack.beam_samples);
    for (float& sample : samples)
      sample = random.chance(0.3) ? NAN : static_cast<float>(1.5 * random.normal());
    for (Index beam = 0; beam < kCompared; ++beam) samples[beam * stack.beam_samples + width] = NAN;
    Bench bench;
    stack.samples = bench.put(samples);
    const Canceller::Workspace work(field, stack, bench.arena);
    CancelReport report;
    Canceller(field, work, kClipSigmas, pulse_kind().kernels.beams(*bench.queue)).train(stack, report);

    const auto means = bench.queue->read(stack.floats(field.mean()), stack.beam_samples);
    for (Index patch = 0; patch < stack.patches(); ++patch) {
      const PatchSummary summary = bench.queue->read(work.arrays.summaries + patch, 1).front();
      double count = 0;
      double products = 0;  // of the first reference and the last
      stack.for_each_place(patch, 0, 1, [&](Index place) {
        std::vector<double> own;
        for (const Index beam : field.references) own.push_back(samples[beam * stack.beam_samples + place]);
        const double product = own.front() * own.back();
        std::erase_if(own, [](double sample) { return std::isnan(sample); });
        REQUIRE(std::isnan(means[place]) == own.empty());
        if (own.empty()) return;
        const auto present = static_cast<double>(own.size());
        const double spread = std::sqrt(present * (1 + (present - 1) * summary.correlation));
        REQUIRE_THAT(means[place], near(std::accumulate(own.begin(), own.end(), 0.0) / spread, 1e-4));
        if (std::ranges::max(own) > kClipSigmas || std::ranges::min(own) < -kClipSigmas) return;
        ++count;
        products += std::isnan(product) ? 0 : product;
      });
      CHECK(summary.count == count);
      const float* first_row = work.arrays.covariances + patch * kReferences * kReferences;
      CHECK_THAT(bench.queue->read(first_row, kCompared).back(), near(products / count, 1e-4));
    }
  }
}

}  // namespace beamsift::test
