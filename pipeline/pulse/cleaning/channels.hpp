#pragma once

// Follows each channel's baseline and noise from span to span, and flags the restless ones.

#include "pipeline/pulse/cleaning/cleaning.hpp"

namespace beamsift {

// The lower median of the values that are not NaN; NaN if there is none. Counting ranks needs no branch.
template <int Count>
BEAMSIFT_KERNEL inline float median_of(const float (&values)[Count]) {
  int present = 0;
  for (const float value : values) present += std::isnan(value) ? 0 : 1;
  float median = NAN;
  for (const float value : values) {
    int below = 0;
    for (const float other : values) below += other < value ? 1 : 0;
    median = 2 * below < present && !(value <= median) && !std::isnan(value) ? value : median;
  }
  return median;
}

// One channel's slices. A burst touches a minority of them, which the estimates leave out.
class SliceSet {
 public:
  BEAMSIFT_KERNEL SliceSet(const Cleaning& cleaning, Index item) {
    const Index width = cleaning.plane.width;
    const Slice* first = cleaning.slices + item / width * kSlices * width + item % width;
    // A slice with few samples is too noisy to have a vote in the medians.
    float fewest = 8;
    for (int i = 0; i < kSlices; ++i) fewest = fmaxf(fewest, first[i * width].count / 2);
    float quiet[kSlices];
    for (int i = 0; i < kSlices; ++i) {
      const Slice slice = first[i * width];
      samples += slice.count;
      counts_[i] = slice.count;
      means_[i] = slice.count >= fewest ? slice.mean : NAN;
      variances_[i] = slice.variance;
      quiet[i] = slice.count >= fewest ? slice.quiet_variance : NAN;
    }
    typical_ = median_of(quiet);
    float sum = 0;
    float weight = 0;
    for (int i = 0; i < kSlices; ++i) {
      sum += steady(quiet[i]) ? quiet[i] * counts_[i] : 0;
      weight += steady(quiet[i]) ? counts_[i] : 0;
    }
    sigma = weight > 0 ? sqrtf(sum / weight) : 0;
  }

  struct Offset {
    float mean;
    float samples;
  };

  // From the line that starts at `level` and rises by `trend` over the span.
  BEAMSIFT_KERNEL Offset offset_from(float level, float trend) const {
    float residuals[kSlices];
    for (int i = 0; i < kSlices; ++i) residuals[i] = residual(i, level, trend);
    const float median = median_of(residuals);
    Offset offset{0, 0};
    for (int i = 0; i < kSlices; ++i) {
      const bool near = squared_errors(i, residuals[i] - median) < 16;
      offset.mean += near ? (residuals[i] - median) * counts_[i] : 0;
      offset.samples += near ? counts_[i] : 0;
    }
    return {median + offset.mean / offset.samples, offset.samples};
  }

  // The rise over the span, from the slices alone.
  BEAMSIFT_KERNEL float own_trend() const {
    float rises[kSlices / 2];
    for (int i = 0; i < kSlices / 2; ++i) rises[i] = 2 * (means_[i + kSlices / 2] - means_[i]);
    return median_of(rises);
  }

  // Each slice adds at most kWorst, so that a few wild ones cannot condemn the channel.
  BEAMSIFT_KERNEL float scatter_about(float level, float trend) const {
    constexpr float kWorst = 9;
    float sum = 0;
    float present = 0;
    for (int i = 0; i < kSlices; ++i) {
      if (std::isnan(means_[i])) continue;
      sum += steady(variances_[i]) ? fminf(squared_errors(i, residual(i, level, trend)), kWorst) : kWorst;
      ++present;
    }
    // Slices with no data count as quiet.
    return (sum + kSlices - present) / kSlices;
  }

  float samples = 0;
  float sigma = 0;  // 0 if the channel is constant

 private:
  BEAMSIFT_KERNEL bool steady(float variance) const {
    return variance < 3 * typical_ && 4 * variance > typical_;
  }
  BEAMSIFT_KERNEL float residual(int i, float level, float trend) const {
    return means_[i] - level - trend * (static_cast<float>(i) + 0.5F) / kSlices;
  }
  BEAMSIFT_KERNEL float squared_errors(int i, float distance) const {
    return distance / sigma * (distance / sigma) * counts_[i];
  }

  float means_[kSlices];
  float variances_[kSlices];
  float counts_[kSlices];
  float typical_;
};

// The trend is kept, unless the slices' own fits far better. Returns the level at the start of the span.
BEAMSIFT_KERNEL inline float start_baseline(ChannelState& state, const SliceSet& slices) {
  float start = slices.offset_from(0, state.trend).mean;
  const float own_trend = slices.own_trend();
  const float own_start = slices.offset_from(0, own_trend).mean;
  if (std::isfinite(own_start) &&
      slices.scatter_about(own_start, own_trend) + 1 < slices.scatter_about(start, state.trend)) {
    start = own_start;
    state.trend = own_trend;
  }
  state.level = start + state.trend;
  state.surprise = 0;
  state.spans = 1;
  return start;
}

// An alpha-beta filter. The baseline is continuous, since a step would be a wide pulse, and slow, so that
// it takes little of one. Once settled, it hurries only after two surprises in a row, which one burst seldom
// gives.
BEAMSIFT_KERNEL inline float follow_baseline(ChannelState& state, const SliceSet& slices, int span) {
  const SliceSet::Offset offset = slices.offset_from(state.level, state.trend);
  const float start = state.level;
  if (state.spans == 0 || fabsf(offset.mean) > slices.sigma) return start_baseline(state, slices);
  constexpr float kSurprising = 2.5F;
  constexpr float kMemorySpans = 5;
  const float surprise = offset.mean / slices.sigma * sqrtf(offset.samples);
  const bool hurry =
      fabsf(surprise) > kSurprising &&
      (state.spans < 3 || (surprise * state.surprise > 0 && fabsf(state.surprise) > kSurprising));
  state.spans = fminf(state.spans + 1, kMemorySpans);
  const float step = offset.mean * (hurry ? 1 : offset.samples / static_cast<float>(span));
  const float alpha = hurry ? 0.8F : 1 / state.spans;
  const float beta = hurry ? 0.5F : 0.015F;
  state.level += state.trend + (alpha + beta / 2) * step;
  state.trend += beta * step;
  state.surprise = surprise;
  return start;
}

BEAMSIFT_KERNEL inline void follow_channel(const Cleaning& cleaning, Index item) {
  constexpr float kEnoughSamples = 64;
  const int span = cleaning.cleaned.span;
  if (cleaning.skips(item / cleaning.plane.width)) return;
  const SliceSet slices(cleaning, item);
  ChannelState state = cleaning.earlier_states[item];
  float start = state.level;
  bool usable = true;
  if (slices.samples > 0 && slices.samples < kEnoughSamples && state.spans > 0 && !cleaning.again) {
    state.level += state.trend;
    state.score = 1;
  } else if (slices.sigma > 0 && std::isfinite(slices.sigma)) {
    if (cleaning.again) {
      // Its level is now arbitrary, so the next span starts afresh.
      start = state.level = slices.offset_from(0, 0).mean;
      state.spans = 0;
    } else {
      start = follow_baseline(state, slices, span);
    }
    state.sigma = slices.sigma;
    state.score = slices.scatter_about(start, state.level - start);
    state.unrest += (state.score - 1 - state.unrest) / 4;
  } else {
    usable = false;
    state.spans = state.level = state.trend = 0;
    state.score = NAN;
  }
  cleaning.states[item] = state;
  cleaning.scales.start[item] = start;
  cleaning.scales.slope[item] = (state.level - start) / static_cast<float>(span);
  cleaning.scales.gain[item] = usable ? 1 / state.sigma : NAN;
}

// Channels are judged against the rest of the band, so a bright pulsar or a wandering gain flags none.
BEAMSIFT_KERNEL inline void flag_channel(const Cleaning& cleaning, Index item) {
  constexpr int kWitnesses = 16;
  const Index width = cleaning.plane.width;
  if (cleaning.skips(item / width)) return;
  ChannelState& state = cleaning.states[item];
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
  cleaning.uses[item] = empty ? ChannelUse::empty : (flagged ? ChannelUse::flagged : ChannelUse::used);
  if (!empty) state.live = flagged ? 0 : 1;
  if (flagged) cleaning.scales.gain[item] = NAN;
}

BEAMSIFT_KERNEL inline void count_live(const Cleaning& cleaning, Index item) {
  const ChannelState* states = cleaning.states + item / kParts * cleaning.plane.width;
  const auto part = static_cast<int>(item % kParts);
  int live = 0;
  for (int i = cleaning.part_edge(part); i < cleaning.part_edge(part + 1); ++i) live += states[i].live;
  cleaning.live[item] = live;
}

}  // namespace beamsift
