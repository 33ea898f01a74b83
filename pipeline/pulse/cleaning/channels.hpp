#pragma once

// The steps of cleaning that work on one channel. They follow its baseline and noise from chunk to chunk, and
// flag it if it is restless: if its slices jump about far more than those of the rest of the band.

#include "pipeline/pulse/cleaning/cleaning.hpp"
#include "pipeline/pulse/cleaning/median.hpp"

namespace beamsift {

// The kSlices slices of one channel in one chunk (see Slice), from which its baseline and noise are
// estimated. A burst touches only a minority of the slices, and the estimates leave those out.
class SliceSet {
 public:
  BEAMSIFT_KERNEL SliceSet(const Cleaning& cleaning, Index item) {
    const Index width = cleaning.cleaned.channels;
    const Slice* first = cleaning.slices + item / width * kSlices * width + item % width;
    // A slice with few samples is too noisy to have a vote in the medians.
    float fewest = 8;
    for (int i = 0; i < kSlices; ++i) fewest = greater(fewest, first[i * width].count / 2);
    for (int i = 0; i < kSlices; ++i) {
      const Slice slice = first[i * width];
      samples += slice.count;
      counts_[i] = slice.count;
      means_[i] = slice.count >= fewest ? slice.mean : NAN;
      variances_[i] = slice.variance;
      quiet_[i] = slice.count >= fewest ? slice.quiet_variance : NAN;
    }
    typical_ = typical_variance(cleaning.rows.saturated);
    float sum = 0;
    float weight = 0;
    for (int i = 0; i < kSlices; ++i) {
      sum += steady(quiet_[i]) ? quiet_[i] * counts_[i] : 0;
      weight += steady(quiet_[i]) ? counts_[i] : 0;
    }
    sigma = weight > 0 ? sqrtf(sum / weight) : 0;
  }

  struct Offset {
    float mean;
    float samples;
  };

  // The slices' offset from the straight line that starts at `baseline` and rises by `trend` over the chunk.
  BEAMSIFT_KERNEL Offset offset_from(float baseline, float trend) const {
    float residuals[kSlices];
    for (int i = 0; i < kSlices; ++i) residuals[i] = residual(i, baseline, trend);
    const float median = median_of(residuals);
    Offset offset{0, 0};
    for (int i = 0; i < kSlices; ++i) {
      const bool near = squared_errors(i, residuals[i] - median) < 16;
      offset.mean += near ? (residuals[i] - median) * counts_[i] : 0;
      offset.samples += near ? counts_[i] : 0;
    }
    return {median + offset.mean / offset.samples, offset.samples};
  }

  // The rise over the chunk, from the slices alone.
  BEAMSIFT_KERNEL float own_trend() const {
    float rises[kSlices / 2];
    for (int i = 0; i < kSlices / 2; ++i) rises[i] = 2 * (means_[i + kSlices / 2] - means_[i]);
    return median_of(rises);
  }

  // The mean squared distance of the slices from that straight line, in standard errors, which is about 1 in
  // noise. Each slice adds at most kWorst. A slice whose quiet variance is not steady() adds kWorst too, and
  // one with no data counts as noise.
  BEAMSIFT_KERNEL float scatter_about(float baseline, float trend) const {
    float sum = 0;
    for (int i = 0; i < kSlices; ++i) sum += misfit(i, residual(i, baseline, trend));
    return sum / kSlices;
  }

  // The same measure of the slices' distance from a smooth curve. It takes their third differences, which a
  // parabola leaves at 0, and which have 1 + 9 + 9 + 1 times the variance of one slice.
  BEAMSIFT_KERNEL float roughness() const {
    float sum = 0;
    for (int i = 1; i + 2 < kSlices; ++i)
      sum += misfit(i, (means_[i + 2] - means_[i - 1] - 3 * (means_[i + 1] - means_[i])) / sqrtf(20));
    return sum / (kSlices - 3);
  }

  // The same measure again, if only the slices that hold spikes had any misfit.
  BEAMSIFT_KERNEL float spikiness() const {
    float sum = 0;
    for (int i = 0; i < kSlices; ++i) sum += std::isnan(means_[i]) || steady(variances_[i]) ? 1 : kWorst;
    return sum / kSlices;
  }

  // How many separate runs of slices are wild. One burst makes one run, however long it lasts.
  BEAMSIFT_KERNEL int outbreaks() const {
    // A slice is wild at this many times the typical variance. One spike does that to 128 samples only at 60
    // deviations, so channels with a few spikes are left to the removal of impulses.
    constexpr float kWild = 30;
    int runs = 0;
    for (int i = 0; i < kSlices; ++i)
      runs += variances_[i] > kWild * typical_ && !(i > 0 && variances_[i - 1] > kWild * typical_) ? 1 : 0;
    return runs;
  }

  // What one slice adds to those measures, at that distance from where it should be.
  BEAMSIFT_KERNEL float misfit(int i, float distance) const {
    if (std::isnan(distance)) return 1;
    return steady(quiet_[i]) ? lesser(squared_errors(i, distance), kWorst) : kWorst;
  }

  // A slice's mean, which is NaN if it has too few samples, and the standard error of that.
  BEAMSIFT_KERNEL float mean(int i) const { return means_[i]; }
  BEAMSIFT_KERNEL float error(int i) const { return sigma / sqrtf(counts_[i]); }

  float samples = 0;
  float sigma = 0;  // 0 if the channel is constant

 private:
  // Three standard errors, squared. With this cap, a few wild slices cannot get the channel flagged.
  static constexpr float kWorst = 9;

  // The median of the slices' quiet variances. But saturation hides noise. So if most slices are clipped, and
  // another is far noisier than they are, that one shows the channel's noise.
  BEAMSIFT_KERNEL float typical_variance(float saturated) const {
    // Noise whose true mean is one deviation under the limit has its clipped mean this many of its clipped
    // deviations under it.
    constexpr float kClipped = 1.25F;
    constexpr float kFarNoisier = 2;
    const float median = median_of(quiet_);
    int votes = 0;
    float highest = 0;
    for (int i = 0; i < kSlices; ++i) {
      if (std::isnan(means_[i])) continue;
      const float room = saturated - means_[i];
      votes += room * fabsf(room) <= kClipped * kClipped * quiet_[i] ? 1 : -1;
      highest = greater(quiet_[i], highest);
    }
    return votes >= 0 && median > 0 && highest > kFarNoisier * median ? highest : median;
  }

  // Whether a slice's variance is between a quarter of the slices' median and three times it.
  BEAMSIFT_KERNEL bool steady(float variance) const {
    return variance < 3 * typical_ && 4 * variance > typical_;
  }
  BEAMSIFT_KERNEL float residual(int i, float baseline, float trend) const {
    return means_[i] - baseline - trend * (static_cast<float>(i) + 0.5F) / kSlices;
  }
  BEAMSIFT_KERNEL float squared_errors(int i, float distance) const {
    return distance / sigma * (distance / sigma) * counts_[i];
  }

  float means_[kSlices];
  float variances_[kSlices];
  float quiet_[kSlices];
  float counts_[kSlices];
  float typical_;
};

// Starts a channel's baseline afresh from this chunk's slices. The earlier trend is kept, unless the slices'
// own trend fits them far better. Returns the baseline at the chunk's start.
BEAMSIFT_KERNEL inline float start_baseline(ChannelState& state, const SliceSet& slices) {
  float start = slices.offset_from(0, state.trend).mean;
  const float own_trend = slices.own_trend();
  const float own_start = slices.offset_from(0, own_trend).mean;
  if (std::isfinite(own_start) &&
      slices.scatter_about(own_start, own_trend) + 1 < slices.scatter_about(start, state.trend)) {
    start = own_start;
    state.trend = own_trend;
  }
  state.baseline = start + state.trend;
  state.surprise = 0;
  state.chunks = 1;
  return start;
}

// Carries a channel's baseline through one chunk, and returns the baseline at the chunk's start. It is an
// alpha-beta filter: the slices' offset from the predicted baseline corrects the baseline by a share alpha,
// and its trend by a share beta. An offset of over one sigma is a jump, and starts the baseline afresh.
//
// Otherwise the baseline is continuous, since a step would look like a wide pulse. It also moves slowly, so
// that it absorbs little of a real one. A surprise is an offset of over kSurprising standard errors. After
// its first three chunks, the filter speeds up only for two surprises of one sign in a row, which one burst
// seldom gives.
BEAMSIFT_KERNEL inline float follow_baseline(ChannelState& state, const SliceSet& slices, int chunk) {
  const SliceSet::Offset offset = slices.offset_from(state.baseline, state.trend);
  const float start = state.baseline;
  if (state.chunks == 0 || fabsf(offset.mean) > slices.sigma) return start_baseline(state, slices);
  constexpr float kSurprising = 2.5F;
  constexpr float kMemoryChunks = 5;
  const float surprise = offset.mean / slices.sigma * sqrtf(offset.samples);
  const bool hurry =
      fabsf(surprise) > kSurprising &&
      (state.chunks < 3 || (surprise * state.surprise > 0 && fabsf(state.surprise) > kSurprising));
  state.chunks = fminf(state.chunks + 1, kMemoryChunks);
  const float step = offset.mean * (hurry ? 1 : offset.samples / static_cast<float>(chunk));
  const float alpha = hurry ? 0.8F : 1 / state.chunks;
  const float beta = hurry ? 0.5F : 0.015F;
  state.baseline += state.trend + (alpha + beta / 2) * step;
  state.trend += beta * step;
  state.surprise = surprise;
  return start;
}

// Updates a channel's state from its slices, and writes its scale.
BEAMSIFT_KERNEL inline void follow_channel(const Cleaning& cleaning, Index item) {
  constexpr float kEnoughSamples = 64;
  // The memory of the running means. A channel's first chunk is all that is known of it, so that counts for
  // as much as it can without a burst in two slices getting the channel flagged.
  constexpr float kUnrestChunks = 4;
  constexpr float kFirstUnrestChunks = 1.6F;
  const int chunk = cleaning.cleaned.chunk;
  if (cleaning.keeps_slices(item / cleaning.cleaned.channels)) return;
  const SliceSet slices(cleaning, item);
  ChannelState state = cleaning.earlier_states[item];
  float start = state.baseline;
  bool usable = true;
  const bool restarts =
      cleaning.again && cleaning.treatments[item / cleaning.cleaned.channels].mode == CommonMode::whole;
  state.swell = 0;
  if (slices.samples > 0 && slices.samples < kEnoughSamples && state.chunks > 0 && !restarts) {
    state.baseline += state.trend;
    state.score = 1;
  } else if (slices.sigma > 0 && std::isfinite(slices.sigma)) {
    if (restarts) {
      // The subtraction leaves an arbitrary baseline, so the next chunk starts afresh.
      start = state.baseline = slices.offset_from(0, 0).mean;
      state.chunks = 0;
    } else {
      start = follow_baseline(state, slices, chunk);
    }
    const bool first = state.sigma == 0;
    state.sigma = slices.sigma;
    const float scatter = slices.scatter_about(start, state.baseline - start);
    // Above this roughness, which a burst in two slices just reaches, no curve would follow the slices.
    constexpr float kRough = 4;
    const float own_roughness = slices.roughness();
    const float roughness = own_roughness > kRough ? scatter : fminf(scatter, own_roughness);
    // Three outbreaks get a channel flagged at once, and so do two in chunk after chunk. Spikes count for
    // half unless most slices have them, because the brightest are removed as impulses.
    const float spikiness = slices.spikiness();
    const float restless =
        fmaxf(roughness + (spikiness - 1) / 2, 3.0F * static_cast<float>(slices.outbreaks()) - 2);
    state.score = fmaxf(restless, spikiness);
    state.swell = scatter - fmaxf(roughness, 1);
    state.unrest += (restless - 1 - state.unrest) / (first ? kFirstUnrestChunks : kUnrestChunks);
    state.wander += (state.swell - state.wander) / kUnrestChunks;
  } else {
    usable = false;
    state.chunks = state.baseline = state.trend = 0;
    state.score = NAN;
  }
  cleaning.states[item] = state;
  ChannelScale& scale = cleaning.scales[item];
  scale = {start, (state.baseline - start) / static_cast<float>(chunk), usable ? 1 / state.sigma : NAN,
           cleaning.again ? scale.multiple : 0};
}

// Decides whether a channel is empty, flagged as restless, swelling, or simply used. A channel is flagged
// only if its `score` or `unrest` is also well above the median of kWitnesses channels spread across the
// band. So a bright pulsar or a wandering gain, which disturbs all channels alike, flags none.
BEAMSIFT_KERNEL inline void flag_channel(const Cleaning& cleaning, Index item) {
  constexpr int kWitnesses = 16;
  const Index width = cleaning.cleaned.channels;
  if (cleaning.keeps_slices(item / width)) return;
  const ChannelState& state = cleaning.states[item];
  bool flagged = cleaning.enabled && (state.score > 6 || state.unrest > 2);
  if (flagged) {
    float scores[kWitnesses];
    float unrests[kWitnesses];
    for (int i = 0; i < kWitnesses; ++i) {
      const ChannelState& witness =
          cleaning.states[item - item % width + (2 * i + 1) * width / 2 / kWitnesses];
      scores[i] = witness.score;
      unrests[i] = std::isnan(witness.score) ? NAN : witness.unrest;
    }
    flagged = state.score > median_of(scores) + 5 || state.unrest > median_of(unrests) + 2;
  }
  const bool empty = std::isnan(state.score);
  // The slices' scatter has a deviation of sqrt(2 / 16) = 0.35 in noise, and its running mean one of 0.13. So
  // both limits are about six deviations. A pulse is rough, and adds to neither.
  constexpr float kPlainSwell = 2;
  constexpr float kPlainWander = 0.8F;
  const bool swells = cleaning.enabled && (state.swell > kPlainSwell || state.wander > kPlainWander);
  const ChannelUse use = swells ? ChannelUse::swelling : ChannelUse::used;
  cleaning.uses[item] = empty ? ChannelUse::empty : (flagged ? ChannelUse::flagged : use);
  if (flagged) cleaning.scales[item].gain = NAN;
}

}  // namespace beamsift
