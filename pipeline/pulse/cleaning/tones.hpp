#pragma once

// Finds the steady tones in a series, such as the mains and its harmonics, with a team of threads (team.hpp).

#include <cmath>
#include <vector>

#include "pipeline/core/range.hpp"
#include "pipeline/pulse/cleaning/team.hpp"

namespace beamsift {

struct alignas(8) Phasor {
  float real;
  float imaginary;

  BEAMSIFT_KERNEL static Phasor at(double radians) {
    return {static_cast<float>(cos(radians)), static_cast<float>(sin(radians))};
  }
  BEAMSIFT_KERNEL float power() const { return real * real + imaginary * imaginary; }
  BEAMSIFT_KERNEL Phasor conjugate() const { return {real, -imaginary}; }
  BEAMSIFT_KERNEL Phasor operator+(Phasor other) const {
    return {real + other.real, imaginary + other.imaginary};
  }
  BEAMSIFT_KERNEL Phasor operator-(Phasor other) const {
    return {real - other.real, imaginary - other.imaginary};
  }
  BEAMSIFT_KERNEL Phasor operator*(Phasor other) const {
    return {real * other.real - imaginary * other.imaginary, real * other.imaginary + imaginary * other.real};
  }
};

// The table of ToneSeries::turns for a series of that length.
inline std::vector<Phasor> turns_of(int length) {
  std::vector<Phasor> turns(length / 2);
  for (int i = 0; i < length / 2; ++i) turns[i] = Phasor::at(-2 * M_PI * i / length);
  return turns;
}

// The arrays of one series, in the back end's memory. Its length is a power of two, and at least 64.
struct ToneSeries {
  int length;
  const Phasor* turns;  // [length / 2]: entry k is at an angle of -2 pi k / length
  float* samples;       // NaN where there are no data. Tones are taken out of these...
  float* tones;         // ...and added to these
  Phasor* phasors;      // [length]: scratch
  float* offsets;       // [length / 2]: scratch
};

// All of the team's threads call each function together.
template <class Team>
class ToneFinder {
 public:
  // The team must outlive the finder. `present` of the samples are numbers, and white noise gives a bin of
  // their transform a mean power of `white`. A tone has at least `slowest` cycles in the series, which must
  // be 1 or more.
  BEAMSIFT_KERNEL ToneFinder(Team& team, ToneSeries series, int present, double white, int slowest)
      : team_(team), series_(series), present_(present), white_(white), bins_{slowest, series.length / 2} {}

  // Takes each tone in turn, from the lowest frequency up. Returns whether there was one.
  BEAMSIFT_KERNEL bool take_tones() const {
    transform();
    const auto count = static_cast<int>(bins_.size());
    team_.for_each(count, [&](int i) { series_.offsets[i] = offset_at(static_cast<int>(bins_.begin) + i); });
    team_.sync();
    for (int next = 0;;) {
      int from_end = 0;
      team_.for_each(count - next, [&](int i) {
        from_end = JoinByMost{}(from_end, std::isnan(series_.offsets[next + i]) ? 0 : count - next - i);
      });
      from_end = team_.combine(from_end, JoinByMost{});
      if (from_end == 0) return next > 0;
      const int found = count - from_end;
      take(2 * M_PI * (static_cast<double>(bins_.begin + found) + series_.offsets[found]) / series_.length);
      next = found + 1;
    }
  }

 private:
  // Leaves the Fourier transform of the samples in `phasors`. It is Stockham's form, of radix 2, on the
  // samples taken in pairs as complex numbers. So it goes back and forth between the two halves of `phasors`.
  BEAMSIFT_KERNEL void transform() const {
    const int half = series_.length / 2;
    int stages = 0;
    while (1 << stages < half) ++stages;
    Phasor* from = series_.phasors + (stages % 2 == 0 ? half : 0);
    Phasor* to = series_.phasors + (stages % 2 == 0 ? 0 : half);
    const auto sample = [&](int i) { return std::isnan(series_.samples[i]) ? 0 : series_.samples[i]; };
    team_.for_each(half, [&](int i) { from[i] = {sample(2 * i), sample(2 * i + 1)}; });
    team_.sync();
    for (int stride = 1; stride < half; stride *= 2) {
      team_.for_each(half / 2, [&](int i) {
        const int group = i & -stride;
        const Phasor first = from[i];
        const Phasor second = from[i + half / 2];
        to[i + group] = first + second;
        to[i + group + stride] = (first - second) * series_.turns[Index{2} * group];
      });
      team_.sync();
      Phasor* const done = to;
      to = from;
      from = done;
    }
    // The pairs' transform is now in the upper half. It is parted into those of the even and the odd samples.
    team_.for_each(half, [&](int bin) {
      const Phasor mirrored = from[(half - bin) & (half - 1)].conjugate();
      to[bin] = (from[bin] + mirrored) * Phasor{0.5F, 0} +
                (from[bin] - mirrored) * Phasor{0, -0.5F} * series_.turns[bin];
    });
    team_.sync();
    team_.for_each(1, [&](int) { from[0] = {from[0].real - from[0].imaginary, 0}; });
    team_.sync();
  }

  // How far from the bin its tone lies, in bins, or NaN if it has none.
  BEAMSIFT_KERNEL float offset_at(int bin) const {
    // Noise passes this many times its mean power in one bin of 160,000.
    constexpr float kTonePower = 12;
    // A pulse or red noise raises many bins together, so a tone must also stand above the median of the bins
    // this near. In noise that is ln 2 times their mean.
    constexpr Index kNearBins = 16;
    constexpr float kMedianShare = 0.693F;
    const Phasor* bins = series_.phasors;
    const float power = bins[bin].power();
    if (power < kTonePower * white_ || power <= bins[bin - 1].power() || power <= bins[bin + 1].power())
      return NAN;
    const Range near = Range{bin, bin + 1}.widened(kNearBins).within({1, bins_.end + 1});
    int fainter = 0;
    for (Index i = near.begin; i < near.end; ++i)
      fainter += kTonePower * bins[i].power() <= kMedianShare * power ? 1 : 0;
    if (fainter <= near.size() / 2) return NAN;
    // Jacobsen's estimate.
    const Phasor curve = bins[bin] + bins[bin] - bins[bin - 1] - bins[bin + 1];
    return ((bins[bin - 1] - bins[bin + 1]) * curve.conjugate()).real / curve.power();
  }

  // Takes the best sine of a frequency, which is in radians for each sample. The sine is tabled over one run
  // of samples, and turned from run to run.
  BEAMSIFT_KERNEL void take(double frequency) const {
    constexpr int kRun = 32;
    const int runs = series_.length / kRun;
    Phasor* table = series_.phasors;
    Phasor* starts = table + kRun;
    team_.for_each(kRun + runs,
                   [&](int i) { table[i] = Phasor::at(frequency * (i < kRun ? i : (i - kRun) * kRun)); });
    team_.sync();
    Phasor total{0, 0};
    team_.for_each(runs, [&](int run) {
      Phasor sum{0, 0};
      for (int i = 0; i < kRun; ++i) {
        const float sample = series_.samples[run * kRun + i];
        if (!std::isnan(sample))
          sum = {sum.real + sample * table[i].real, sum.imaginary + sample * table[i].imaginary};
      }
      total = total + sum * starts[run];
    });
    const Phasor amplitude =
        team_.combine(total, JoinBySum{}).conjugate() * Phasor{2 / static_cast<float>(present_), 0};
    team_.for_each(runs, kRun, [&](int run, int i) {
      const float value = (amplitude * starts[run] * table[i]).real;
      series_.samples[run * kRun + i] -= value;
      series_.tones[run * kRun + i] += value;
    });
    team_.sync();
  }

  Team& team_;
  ToneSeries series_;
  int present_;
  double white_;
  Range bins_;  // in which tones are sought
};

}  // namespace beamsift
