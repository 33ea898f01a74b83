#pragma once

// The canceller's steps, as both back ends run them. Each takes every `step`-th column of a patch from
// `offset`, and `total` adds a value over all who share the patch.

#include "pipeline/beams/cancelling.hpp"

// A card keeps an array in registers only if every index into it is a constant.
#ifdef __CUDA_ARCH__
#define BEAMSIFT_UNROLL _Pragma("unroll")
#else
#define BEAMSIFT_UNROLL
#endif

namespace beamsift {

constexpr int kFewestPredictors = 4;
// Cancelling less than this would gain under 1% of S/N.
constexpr float kLeastCorrelation = 0.05F;
// A copy would cancel the signal too. Interference this strong leaves no noise to search in.
constexpr float kCopyCorrelation = 0.9999F;
// Shares the weight among references that are nearly alike, and leaves under 1% of the interference.
constexpr float kRidge = 0.02F;

BEAMSIFT_KERNEL inline bool has_bit(unsigned bits, int index) { return (bits >> index & 1U) != 0; }

// The references at one place, with zeros for those that are missing.
struct ReferenceSamples {
  // From the kept ones, or else from the beams.
  BEAMSIFT_KERNEL ReferenceSamples(const Cancelling& cancelling, Index place, bool kept) {
    const Stack& stack = kept ? cancelling.kept : cancelling.beams;
    // With no branch between them, a card starts all the loads before it waits for the first.
    const auto load = [&](const auto* samples) {
      for (int i = 0; i < kReferences; ++i) {
        const int used = i < cancelling.reference_count ? i : 0;
        values[i] = Stack::sigmas_of(
            samples[(kept ? used : cancelling.references[used]) * stack.beam_samples + place]);
      }
    };
    if (stack.packed) {
      load(static_cast<const std::int16_t*>(stack.samples));
    } else {
      load(static_cast<const float*>(stack.samples));
    }
    for (int i = 0; i < kReferences; ++i) {
      const float sample = i < cancelling.reference_count ? values[i] : NAN;
      values[i] = std::isnan(sample) ? 0 : sample;
      present += std::isnan(sample) ? 0 : 1;
      wild += fabsf(sample) > cancelling.clip ? 1 : 0;
    }
  }

  // Choosing places by the references alone does not bias the weights.
  BEAMSIFT_KERNEL bool train() const { return present > 0 && wild == 0; }

  BEAMSIFT_KERNEL float sum() const {
    float total = 0;
    for (const float value : values) total += value;
    return total;
  }

  float values[kReferences];
  int present = 0;
  int wild = 0;
};

// `low_variance` is that of the references' sum, at unit noise, as its negative half gives it.
BEAMSIFT_KERNEL inline PatchSummary summarise_patch(const float* covariance, float count,
                                                    float low_variance) {
  const float least = fmaxf(kLeastCorrelation, 4 / sqrtf(count));
  PatchSummary summary{count, 0, 0, 0, 0};
  float all_pairs = 0;
  int distinct = 0;
  int common_pairs = 0;
  for (int i = 0; i < kReferences; ++i) {
    if (!(covariance[i * kReferences + i] > 0)) continue;
    bool copy = false;
    int common = 0;
    for (int j = 0; j < i; ++j) {
      if (!has_bit(summary.live, j)) continue;
      const float correlation = covariance[i * kReferences + j] /
                                sqrtf(covariance[i * kReferences + i] * covariance[j * kReferences + j]);
      summary.correlation += correlation;
      ++all_pairs;
      copy = copy || correlation > kCopyCorrelation;
      common += has_bit(summary.distinct, j) && correlation > least ? 1 : 0;
    }
    summary.live |= 1U << i;
    if (copy) continue;
    summary.distinct |= 1U << i;
    common_pairs += common;
    ++distinct;
  }
  summary.correlation = fmaxf(0, summary.correlation / fmaxf(all_pairs, 1));
  // Neighbours' noise, and a burst in a few beams, correlate far fewer than two thirds of the pairs.
  const bool common = distinct > kFewestPredictors && 3 * common_pairs >= distinct * (distinct - 1);
  // Tones and pulses only add power. Weights that suit one of them would hide from coincidence that the next
  // is common.
  const bool noise_like = 4 * (low_variance - 1) > static_cast<float>(distinct - 1) * summary.correlation;
  summary.active = common && noise_like ? 1 : 0;
  return summary;
}

template <class Total>
BEAMSIFT_KERNEL inline void correlate_patch(const Cancelling& cancelling, Index patch, int offset, int step,
                                            const Total& total) {
  // The lower triangle, in squares that suit a vector unit.
  constexpr int kSquare = 4;
  float sums[kReferences][kReferences] = {};
  float count = 0;
  float lows = 0;
  cancelling.beams.for_each_place(patch, offset, step, [&](Index place) {
    const ReferenceSamples samples(cancelling, place, false);
    if (!samples.train()) return;
    ++count;
    const float sum = samples.sum();
    lows += (sum < 0 ? sum * sum : 0) / static_cast<float>(samples.present);
    BEAMSIFT_UNROLL
    for (int i = 0; i < kReferences; ++i) {
      BEAMSIFT_UNROLL
      for (int j = 0; j < (i / kSquare + 1) * kSquare; ++j)
        sums[i][j] += samples.values[i] * samples.values[j];
    }
  });
  count = fmaxf(total(count), 1);
  lows = total(lows);
  float* covariance = cancelling.covariances + patch * kReferences * kReferences;
  BEAMSIFT_UNROLL
  for (int i = 0; i < kReferences; ++i) {
    BEAMSIFT_UNROLL
    for (int j = 0; j <= i; ++j) {
      const float mean = total(sums[i][j]) / count;
      if (offset == 0) covariance[i * kReferences + j] = covariance[j * kReferences + i] = mean;
    }
  }
  if (offset == 0) cancelling.summaries[patch] = summarise_patch(covariance, count, 2 * lows / count);
}

// Writes the references' mean at unit noise, and keeps them if the patch is active.
BEAMSIFT_KERNEL inline void average_patch(const Cancelling& cancelling, Index patch, int offset, int step) {
  const PatchSummary summary = cancelling.summaries[patch];
  cancelling.beams.for_each_place(patch, offset, step, [&](Index place) {
    const ReferenceSamples samples(cancelling, place, false);

    const auto present = static_cast<float>(samples.present);
    cancelling.beams.put(
        cancelling.mean, place,
        present > 0 ? samples.sum() / sqrtf(present * (1 + (present - 1) * summary.correlation)) : NAN);
    for (int i = 0; summary.active != 0 && i < cancelling.reference_count; ++i)
      cancelling.kept.put(i, place, cancelling.beams.at(cancelling.references[i], place));
  });
}

// Writes (C + ridge) w = c. A reference that may not predict the beam gets a row that makes its weight zero.
template <class Total>
BEAMSIFT_KERNEL inline void pose_prediction(const Cancelling& cancelling, Index system, int offset, int step,
                                            const Total& total) {
  const Index beam = cancelling.targets.begin + system / cancelling.active_count;
  const Index patch = cancelling.active[system % cancelling.active_count];
  float products[kReferences] = {};
  float squares = 0;
  float count = 0;
  cancelling.beams.for_each_place(patch, offset, step, [&](Index place) {
    const ReferenceSamples samples(cancelling, place, true);
    const float sample = cancelling.beams.at(beam, place);
    if (!samples.train() || std::isnan(sample)) return;
    const float clipped = fmaxf(-cancelling.clip, fminf(sample, cancelling.clip));
    for (int i = 0; i < kReferences; ++i) products[i] += clipped * samples.values[i];
    squares += clipped * clipped;
    ++count;
  });
  count = fmaxf(total(count), 1);
  const float variance = total(squares) / count;
  for (float& product : products) product = total(product) / count;
  if (offset > 0) return;

  const PatchSummary summary = cancelling.summaries[patch];
  const float* covariance = cancelling.covariances + patch * kReferences * kReferences;
  unsigned used = 0;
  int used_count = 0;
  bool copies = false;
  for (int i = 0; i < kReferences; ++i) {
    if (!has_bit(summary.distinct, i) || cancelling.references[i] == beam) continue;
    // Over fewer places than the references', the ratio is too rough to tell a copy by.
    const float limit = kCopyCorrelation * sqrtf(variance * covariance[i * kReferences + i]);
    const bool copy = count == summary.count && products[i] > limit;
    copies = copies || copy;
    if (copy || !has_bit(cancelling.predictors[beam], i)) continue;
    used |= 1U << i;
    ++used_count;
  }
  if (used_count < kFewestPredictors || 4 * count < summary.count) used = 0;
  double* matrix = cancelling.matrices + system * kReferences * kReferences;
  for (int i = 0; i < kReferences; ++i) {
    cancelling.weights[system * kReferences + i] = has_bit(used, i) ? products[i] : 0;
    for (int j = 0; j < kReferences; ++j) {
      const bool both = has_bit(used, i) && has_bit(used, j);
      matrix[i * kReferences + j] = (both ? covariance[i * kReferences + j] : 0) + (i == j ? kRidge : 0);
    }
  }
  cancelling.predictions[system] = {variance, copies, CancelResult::skipped, 1};
}

// Subtracts the prediction and scales what is left to unit noise, if that is clearly less than there was.
template <class Total>
BEAMSIFT_KERNEL inline void subtract_prediction(const Cancelling& cancelling, Index system, int offset,
                                                int step, const Total& total) {
  const Index beam = cancelling.targets.begin + system / cancelling.active_count;
  const Index patch = cancelling.active[system % cancelling.active_count];
  float weights[kReferences];
  for (int i = 0; i < kReferences; ++i)
    weights[i] = static_cast<float>(cancelling.weights[system * kReferences + i]);
  const auto residual = [&](Index place) {
    const ReferenceSamples samples(cancelling, place, true);
    float left = cancelling.beams.at(beam, place);
    for (int i = 0; i < kReferences; ++i) left -= weights[i] * samples.values[i];
    return left;
  };

  // The second round clips what the first could not tell from the interference.
  const float before = cancelling.predictions[system].variance;
  float variance = before;
  for (int round = 0; round < 2; ++round) {
    const float limit = cancelling.clip * sqrtf(variance);
    float squares = 0;
    float count = 0;
    cancelling.beams.for_each_place(patch, offset, step, [&](Index place) {
      const float left = residual(place);
      squares += fabsf(left) < limit ? left * left : 0;
      count += fabsf(left) < limit ? 1 : 0;
    });
    variance = total(squares) / fmaxf(total(count), 1);
  }
  const bool gains = variance < 0.97F * before && variance > (1 - kCopyCorrelation) * before;
  if (offset == 0) {
    cancelling.predictions[system].result = cancelling.singular[system] != 0 ? CancelResult::singular
                                            : gains                          ? CancelResult::cancelled
                                                                             : CancelResult::skipped;
  }
  if (!gains || cancelling.singular[system] != 0) return;
  const float gain = 1 / sqrtf(variance);
  if (offset == 0) cancelling.predictions[system].gain = gain;
  cancelling.beams.for_each_place(
      patch, offset, step, [&](Index place) { cancelling.beams.put(beam, place, residual(place) * gain); });
}

}  // namespace beamsift
