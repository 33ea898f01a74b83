#pragma once

// The step of cleaning that decides what to subtract of the interference that moves a whole band together.
// Subtracting all of the band's level, as a zero-DM filter does, also takes much of a wide pulse of low DM.
// So if the level is mostly a few tones, such as the mains and its harmonics, only they are subtracted.

#include <cstring>

#include "pipeline/pulse/cleaning/cleaning.hpp"
#include "pipeline/pulse/cleaning/tones.hpp"

namespace beamsift {

// What the step needs besides a Cleaning, in the back end's memory.
struct CommonModeRoom {
  unsigned* high_chunks;  // [beam]: a bit for each earlier chunk with many high spectra; bit 0 is the newest
  const Phasor* turns;    // these four are as in ToneSeries, and the last three have a part for each beam
  float* samples;
  Phasor* phasors;
  float* offsets;
};

// The work of one team (team.hpp) on one beam's chunk. A beam's chunks must come in order.
template <class Team>
class CommonModeJudge {
 public:
  // The cleaning and the team must outlive the judge.
  BEAMSIFT_KERNEL CommonModeJudge(const Cleaning& cleaning, const CommonModeRoom& room, Index beam,
                                  Team& team)
      : cleaning_(cleaning),
        team_(team),
        beam_(beam),
        chunk_(cleaning.cleaned.chunk),
        high_chunks_(room.high_chunks + beam),
        levels_(cleaning.levels + beam * chunk_),
        series_{chunk_,
                room.turns,
                room.samples + beam * chunk_,
                cleaning.modes + beam * chunk_,
                room.phasors + beam * chunk_,
                room.offsets + beam * chunk_ / 2} {}

  // Writes the beam's entry of `treatments`, and if it has a common mode, its `modes`.
  BEAMSIFT_KERNEL void run() const {
    // Tones are sought if this share of the spectra is lowish. Noise does that to one chunk of 512 in a
    // million.
    constexpr double kHumShare = 1.0 / 64;
    // No burst is negative, so low spectra are always interference. A wide burst of low DM can make spectra
    // high, but not for long, nor chunk after chunk. So high spectra count only if they are many, or are
    // often so in this chunk and in two of the four before it. The three shares are judgements, not
    // measurements.
    constexpr double kLowShare = 1.0 / 20;
    constexpr double kHighShare = 1.0 / 3;
    constexpr double kOftenHighShare = 1.0 / 12;
    const unsigned earlier = *high_chunks_ & 0xfU;
    Outliers far = outliers(false);
    const bool hums = far.lowish > kHumShare * far.present && take_tones(far.present);
    if (hums) far = outliers(true);
    const bool often_high = far.high > kOftenHighShare * far.present;
    const bool recurring = often_high && (earlier & (earlier - 1)) != 0;
    const bool whole = far.low > kLowShare * far.present || far.high > kHighShare * far.present || recurring;
    if (whole) take_means(far.present);

    int swelling = 0;
    team_.for_each(cleaning_.cleaned.channels, [&](int channel) {
      swelling |=
          cleaning_.uses[beam_ * cleaning_.cleaned.channels + channel] == ChannelUse::swelling ? 1 : 0;
    });
    swelling = team_.combine(swelling, JoinByMost{});
    team_.for_each(1, [&](int) {
      *high_chunks_ = earlier << 1 | (often_high ? 1U : 0U);
      const CommonMode mode = whole ? CommonMode::whole : (hums ? CommonMode::hum : CommonMode::none);
      cleaning_.treatments[beam_] = {mode, mode != CommonMode::none || swelling != 0};
    });
  }

 private:
  // Counts of spectra: those that have data, and those whose level is far from the baseline. Noise is lowish
  // in 0.13% of spectra, and low or high in 0.003% each.
  struct Outliers {
    int present;
    int lowish;  // the low ones too
    int low;
    int high;

    BEAMSIFT_KERNEL Outliers operator+(Outliers other) const {
      return {present + other.present, lowish + other.lowish, low + other.low, high + other.high};
    }
  };

  BEAMSIFT_KERNEL Outliers outliers(bool less_tones) const {
    Outliers all{0, 0, 0, 0};
    team_.for_each(chunk_, [&](int time) {
      const float level = levels_[time].level - (less_tones ? series_.tones[time] : 0);
      const float error = levels_[time].error;
      all = all + Outliers{std::isnan(level) ? 0 : 1, level < -3 * error ? 1 : 0, level < -4 * error ? 1 : 0,
                           level > 4 * error ? 1 : 0};
    });
    return team_.combine(all, JoinBySum{});
  }

  // The median of value_at(time) over the `present` spectra in which it is a number, to one part in 2,000.
  // The values become integers of the same order, and the median's leading bits are found one by one.
  template <class ValueAt>
  BEAMSIFT_KERNEL float median(int present, const ValueAt& value_at) const {
    constexpr int kBits = 20;
    constexpr int kLargest = 0x7fffffff;
    const auto flipped = [](int bits) { return bits < 0 ? bits ^ kLargest : bits; };
    int* keys = reinterpret_cast<int*>(series_.phasors);
    team_.for_each(chunk_, [&](int time) {
      const float value = value_at(time);
      int bits = 0;
      memcpy(&bits, &value, sizeof(bits));
      keys[time] = std::isnan(value) ? kLargest : flipped(bits);
    });
    team_.sync();
    Index found = -Index{kLargest} - 1;
    for (int bit = 31; bit >= 32 - kBits; --bit) {
      const auto trial = static_cast<int>(found + (Index{1} << bit));
      int below = 0;
      team_.for_each(chunk_, [&](int time) { below += keys[time] < trial ? 1 : 0; });
      if (team_.combine(below, JoinBySum{}) <= present / 2) found = trial;
    }
    const int bits = flipped(static_cast<int>(found));
    float value = 0;
    memcpy(&value, &bits, sizeof(value));
    return value;
  }

  // Makes the part of the levels that is steady tones the common mode. Returns false if there is none.
  BEAMSIFT_KERNEL bool take_tones(int present) const {
    // Sparks and bursts are clipped at this many times the median size of a level. A sine reaches 1.4 times
    // its own, and normal noise 5 times in one sample of 1,300.
    constexpr float kClip = 5;
    const float limit = kClip * median(present, [&](int time) { return fabsf(levels_[time].level); });
    double white = 0;
    team_.for_each(chunk_, [&](int time) {
      const BandLevel band = levels_[time];
      const bool absent = std::isnan(band.level);
      white += absent ? 0 : band.error * band.error;
      series_.samples[time] = absent ? NAN : lesser(limit, greater(-limit, band.level));
      series_.tones[time] = 0;
    });
    // Anything slower than one cycle in two slices is a swell (swells.hpp).
    const ToneFinder<Team> finder(team_, series_, present, team_.combine(white, JoinBySum{}), kSlices / 2);
    // A second round takes what the first left of a strong tone, or of one that wavers.
    int rounds = 0;
    while (rounds < 2 && finder.take_tones()) ++rounds;
    return rounds > 0;
  }

  // Makes the band's mean the common mode. It is less noisy than the level, and follows the channels in
  // proportion even if they differ. Where a bright burst has raised the mean far above the level, the level
  // stands.
  BEAMSIFT_KERNEL void take_means(int present) const {
    // In median distances from the usual excess, which makes five deviations of normal noise.
    constexpr float kFar = 7.5F;
    const auto excess = [&](int time) { return levels_[time].mean - levels_[time].level; };
    const float usual = median(present, excess);
    const float limit = usual + kFar * median(present, [&](int time) { return fabsf(excess(time) - usual); });
    // The baselines' own slope is put back, so that a chunk without the mode is flat.
    const float rise = mean_slope();
    team_.for_each(chunk_, [&](int time) {
      const float mean = excess(time) > limit ? levels_[time].level + usual : levels_[time].mean;
      series_.tones[time] = std::isnan(mean) ? 0 : mean + rise * static_cast<float>(time);
    });
  }

  // The mean slope of the beam's baselines, in standard deviations for each spectrum.
  BEAMSIFT_KERNEL float mean_slope() const {
    const int channels = cleaning_.cleaned.channels;
    const auto total = [&](bool of_slopes) {
      double sum = 0;
      team_.for_each(channels, [&](int channel) {
        const ChannelScale scale = cleaning_.scales[beam_ * channels + channel];
        if (!std::isnan(scale.gain)) sum += of_slopes ? scale.slope * scale.gain : 1;
      });
      return team_.combine(sum, JoinBySum{});
    };
    const double slopes = total(true);
    return static_cast<float>(slopes / fmax(1.0, total(false)));
  }

  const Cleaning& cleaning_;
  Team& team_;
  Index beam_;
  int chunk_;
  unsigned* high_chunks_;
  const BandLevel* levels_;
  ToneSeries series_;  // its `tones` are the beam's common mode
};

}  // namespace beamsift
