#pragma once

// The arithmetic of the canceller, as both back ends run it. canceller.hpp outlines the method. The steps
// are:
//
//     correlate_patch, average_patch   once for each patch
//     pose_prediction                  once for each system, which is one beam in one active patch
//     (DeviceQueue::solve)
//     subtract_prediction              once for each system
//
// Each of these is shared among `step` threads. A thread passes its own `offset`, from 0, and takes that
// column of the patch and every `step`-th after it. total(value) returns the sum of a value over those
// threads, so all of them must reach each call of it. The thread with offset 0 writes the results that belong
// to the whole patch. On a GPU the threads are a block; on the CPU there is one thread, and total() is the
// identity. The CPU has its own form of the first two steps (cpu/beams/comparing.cpp).

#include <cstddef>
#include <type_traits>

#include "pipeline/beams/cancelling.hpp"

// A GPU keeps an array in registers only if every index into it is a constant.
#ifdef __CUDA_ARCH__
#define BEAMSIFT_UNROLL _Pragma("unroll")
#else
#define BEAMSIFT_UNROLL
#endif

namespace beamsift {

// A beam is not predicted from fewer references than this, because each brings its own noise into the
// prediction. The number is a judgement, not a measurement.
constexpr int kFewestPredictors = 4;
// Two references count as correlated above this. If n references and a beam all correlate by p, cancelling
// removes n p^2 / (1 + (n - 1) p) of the variance. For 16 references at 0.05 that is 2%, or about 1% of S/N.
constexpr float kLeastCorrelation = 0.05F;
// Beams that correlate by more than this are taken for copies of one beam, and predicting one from the other
// would cancel the sky too. Interference would need 10,000 times the noise's variance to correlate beams so
// well, and would leave no noise to search in.
constexpr float kCopyCorrelation = 0.9999F;
// Added to the diagonal of the covariance matrix, so that references that are nearly alike share their weight
// and keep the system solvable. If interference dominates n references of unit variance, the ridge leaves
// kRidge / (n + kRidge) of its amplitude, which is under 1%.
constexpr float kRidge = 0.02F;

// The next four values are judgements, not measurements. A stricter value leaves more patches unchanged,
// which protects the sky and cancels less interference.

// A correlation must also exceed this many standard errors. From n places, the error is 1 / sqrt(n).
constexpr float kCorrelationSigmas = 4;
// Shared noise widens the references' sum on both sides of zero, but tones and pulses only add power. A patch
// is active only if the whole excess of variance is under this many times the excess on the negative side.
// Weights fitted to one tone or pulse would hide from coincidence that the next one is in all beams.
constexpr float kMostLopsided = 4;
// A beam is not predicted if the references were trained on over this many times as many places as it has.
constexpr float kMostPlacesRatio = 4;
// A prediction is subtracted only if it leaves less than this share of the variance. Weights fitted to
// independent noise remove about 0.2% by chance (see kPatchSamples).
constexpr float kMostVarianceLeft = 0.97F;

BEAMSIFT_KERNEL inline bool has_bit(unsigned bits, int index) { return (bits >> index & 1U) != 0; }

// The samples of all references at one place, with zeros for those that are missing.
struct ReferenceSamples {
  // Reads the copy from before cancelling if `kept` is true, and otherwise the stack of beams.
  BEAMSIFT_KERNEL ReferenceSamples(const Cancelling& cancelling, Index place, bool kept) {
    const Stack& stack = kept ? cancelling.kept : cancelling.beams;
    const Index* starts = cancelling.starts[kept ? 1 : 0];
    if (stack.packed) {
      read(cancelling, static_cast<const std::int16_t*>(stack.samples) + place, starts);
    } else {
      read(cancelling, static_cast<const float*>(stack.samples) + place, starts);
    }
  }

  template <class Sample>
  BEAMSIFT_KERNEL void read(const Cancelling& cancelling, const Sample* samples, const Index* starts) {
    constexpr bool kPacked = sizeof(Sample) == sizeof(std::int16_t);
    // The loop has no branch, so a GPU starts all the loads before it waits for the first.
    std::conditional_t<kPacked, int, float> own[kReferences];
    for (int i = 0; i < kReferences; ++i)
      own[i] = *reinterpret_cast<const Sample*>(reinterpret_cast<const std::byte*>(samples) + starts[i]);
    for (int i = 0; i < kReferences; ++i) {
      const bool absent = kPacked ? own[i] == kAbsent : std::isnan(static_cast<float>(own[i]));
      const float weight = absent ? 0 : cancelling.in_use[i];
      values[i] = weight * (kPacked ? static_cast<float>(own[i]) * (1.0F / kHistorySigma)
                                    : (absent ? 0 : static_cast<float>(own[i])));
      present += weight > 0 ? 1 : 0;
      outlier |= fabsf(values[i]) > cancelling.clip ? 1 : 0;
    }
  }

  // Whether the weights are fitted to this place. The choice ignores the predicted beam, so it does not bias
  // them.
  BEAMSIFT_KERNEL bool trainable() const { return present > 0 && outlier == 0; }

  BEAMSIFT_KERNEL float sum() const {
    float total = 0;
    for (const float value : values) total += value;
    return total;
  }

  float values[kReferences];
  int present = 0;  // references that have a sample
  int outlier = 0;  // 1 if any sample is beyond the clip
};

// Finds the dead and copied references, and decides whether the patch is active. `covariance` is
// [reference][reference], from `count` places. `negative_variance` is the variance of the references' sum
// over the root of their number, estimated from its negative values alone. It is 1 for independent noise.
BEAMSIFT_KERNEL inline PatchSummary summarise_patch(const float* covariance, float count,
                                                    float negative_variance) {
  const float least = fmaxf(kLeastCorrelation, kCorrelationSigmas / sqrtf(count));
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
  // Two thirds of the n (n - 1) / 2 pairs must correlate. The noise that neighbours share, and a burst in a
  // few beams, correlate far fewer. The share is a judgement, not a measurement.
  const bool two_thirds_agree = distinct > kFewestPredictors && 3 * common_pairs >= distinct * (distinct - 1);
  // If n references of unit variance correlate by p, their sum over sqrt(n) has a variance of 1 + (n - 1) p.
  const bool noise_like =
      kMostLopsided * (negative_variance - 1) > static_cast<float>(distinct - 1) * summary.correlation;
  summary.active = two_thirds_agree && noise_like ? 1 : 0;
  return summary;
}

// Writes the patch's covariance matrix and its summary.
template <class Total>
BEAMSIFT_KERNEL inline void correlate_patch(const Cancelling& cancelling, Index patch, int offset, int step,
                                            const Total& total) {
  // Only the lower triangle is needed. Each row of it is rounded up to a multiple of this, to fill SIMD
  // vectors.
  constexpr int kSquare = 4;
  float sums[kReferences][kReferences] = {};
  float count = 0;
  float negatives = 0;  // the squares of the references' negative sums
  cancelling.beams.for_each_place(patch, offset, step, [&](Index place) {
    const ReferenceSamples samples(cancelling, place, false);
    if (!samples.trainable()) return;
    ++count;
    const float sum = samples.sum();
    negatives += (sum < 0 ? sum * sum : 0) / static_cast<float>(samples.present);
    BEAMSIFT_UNROLL
    for (int i = 0; i < kReferences; ++i) {
      BEAMSIFT_UNROLL
      for (int j = 0; j < (i / kSquare + 1) * kSquare; ++j)
        sums[i][j] += samples.values[i] * samples.values[j];
    }
  });
  count = fmaxf(total(count), 1);
  negatives = total(negatives);
  float* covariance = cancelling.covariances + patch * kReferences * kReferences;
  BEAMSIFT_UNROLL
  for (int i = 0; i < kReferences; ++i) {
    BEAMSIFT_UNROLL
    for (int j = 0; j <= i; ++j) {
      const float mean = total(sums[i][j]) / count;
      if (offset == 0) covariance[i * kReferences + j] = covariance[j * kReferences + i] = mean;
    }
  }
  if (offset == 0) cancelling.summaries[patch] = summarise_patch(covariance, count, 2 * negatives / count);
}

// The mean of `present` references that have that sum, scaled to unit noise with allowance for their
// correlation.
BEAMSIFT_KERNEL inline float unit_mean(float sum, float present, const PatchSummary& summary) {
  return present > 0 ? sum / sqrtf(present * (1 + (present - 1) * summary.correlation)) : NAN;
}

// Writes the references' unit_mean(). If the patch is active, also copies the references to `kept`, because
// they will be cancelled too.
BEAMSIFT_KERNEL inline void average_patch(const Cancelling& cancelling, Index patch, int offset, int step) {
  const PatchSummary summary = cancelling.summaries[patch];
  cancelling.beams.for_each_place(patch, offset, step, [&](Index place) {
    const ReferenceSamples samples(cancelling, place, false);
    cancelling.beams.put(cancelling.mean, place,
                         unit_mean(samples.sum(), static_cast<float>(samples.present), summary));
    for (int i = 0; summary.active != 0 && i < cancelling.reference_count; ++i)
      cancelling.kept.put(i, place, cancelling.beams.at(cancelling.references[i], place));
  });
}

// Writes one system (C + ridge I) w = c for the weights, and starts its Prediction. A reference that may not
// predict the beam gets only the ridge in its row, and zero in c, so its weight comes out as zero. The beam's
// samples are clipped, so that a bright signal in it does not steer the weights.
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
    if (!samples.trainable() || std::isnan(sample)) return;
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
    // A copy is recognised only if the beam has all the references' places. Otherwise the two variances come
    // from different samples, and the correlation is too rough.
    const float limit = kCopyCorrelation * sqrtf(variance * covariance[i * kReferences + i]);
    const bool copy = count == summary.count && products[i] > limit;
    copies = copies || copy;
    if (copy || !has_bit(cancelling.predictors[beam], i)) continue;
    used |= 1U << i;
    ++used_count;
  }
  if (used_count < kFewestPredictors || kMostPlacesRatio * count < summary.count) used = 0;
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

// Subtracts one solved system's prediction from its beam, and scales the rest to unit noise. Leaves the beam
// unchanged if the system was singular, if the variance would hardly fall, or if it would fall so far that
// the beam must be a copy. It passes over the patch three times, so it keeps up to kPatchSamples residuals in
// `cache`, which the threads share.
template <class Total>
BEAMSIFT_KERNEL inline void subtract_prediction(const Cancelling& cancelling, Index system, int offset,
                                                int step, float* cache, const Total& total) {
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
  bool cached = false;
  // Calls visit(place, residual) for each of the thread's places.
  const auto for_each_residual = [&](const auto& visit) {
    Index next = offset;
    cancelling.beams.for_each_place(patch, offset, step, [&](Index place) {
      const float left = cached && next < kPatchSamples ? cache[next] : residual(place);
      if (!cached && next < kPatchSamples) cache[next] = left;
      next += step;
      visit(place, left);
    });
    cached = true;
  };

  // The residual's variance is clipped twice. The first clip is set by the variance with the interference in
  // it, so it lets through signals that the second clip can leave out.
  const float before = cancelling.predictions[system].variance;
  float variance = before;
  for (int round = 0; round < 2; ++round) {
    const float limit = cancelling.clip * sqrtf(variance);
    float squares = 0;
    float count = 0;
    for_each_residual([&](Index, float left) {
      squares += fabsf(left) < limit ? left * left : 0;
      count += fabsf(left) < limit ? 1 : 0;
    });
    variance = total(squares) / fmaxf(total(count), 1);
  }
  const bool gains = variance < kMostVarianceLeft * before && variance > (1 - kCopyCorrelation) * before;
  if (offset == 0) {
    cancelling.predictions[system].result = cancelling.singular[system] != 0 ? CancelResult::singular
                                            : gains                          ? CancelResult::cancelled
                                                                             : CancelResult::skipped;
  }
  if (!gains || cancelling.singular[system] != 0) return;
  const float gain = 1 / sqrtf(variance);
  if (offset == 0) cancelling.predictions[system].gain = gain;
  for_each_residual([&](Index place, float left) { cancelling.beams.put(beam, place, left * gain); });
}

}  // namespace beamsift
