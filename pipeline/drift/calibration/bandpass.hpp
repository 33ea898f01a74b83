#pragma once

// The robust bandpass fit, as both back ends run it. In each spectrum, each piece of the band gets one cubic
// for the noise's mean and one for the logarithm of its variance. They are fitted to the segments around the
// piece (see band_layout.hpp) by iteratively reweighted least squares, so that segments with signals drop
// out:
//
//   measure the segments -> step 0 -> solve -> step 1 -> ... -> solve -> last step -> normalise
//
// Each step writes two linear systems per fit, and the batched LU solves them for the next corrections.
//
// Unless a comment gives a reason, the constants of this file are judgements and not measurements.
// tests/unit/calibration.cpp checks their result: noise of 2 to 204 degrees of freedom comes out with a mean
// within 0.003 of zero, and a deviation within 1.5% of one.

#include <cmath>
#include <cstdint>

#include "pipeline/device/primitives.hpp"
#include "pipeline/samples/plane.hpp"
#include "pipeline/samples/segment.hpp"

namespace beamsift {

// A fit normalises kPieceSegments and reads kSupportSegments. A cubic is least certain at its ends, so only
// its middle half is used, except at the edge of a coarse channel.
constexpr int kPieceSegments = 16;
constexpr int kSupportSegments = 32;
constexpr int kBandpassTerms = 4;
static_assert(kBandpassTerms == kSmallSystemOrder, "the fits would lose their fast solver");
// How often the fits are corrected. More steps converge from further off, and each costs a launch and a
// solve.
constexpr int kBandpassSteps = 4;

// The segments that one fit reads, by their places among a Calibration's segments, and the columns that they
// cover.
struct Piece {
  int first_segment;
  int segments;
  int begin;
  int length;

  // The fit's x for a column, or for `offset` columns beyond it. It runs from -1 to 1 across the segments.
  BEAMSIFT_KERNEL float abscissa(int column, float offset = 0) const {
    return (2 * (static_cast<float>(column - begin) + offset) + 1) / static_cast<float>(length) - 1;
  }
};

// One fit: the coefficients of its two cubics in x, from the constant term up, in the units of the raw
// samples.
struct Bandpass {
  double mean[kBandpassTerms];
  double log_variance[kBandpassTerms];
  bool valid;  // false if no segment was usable
};

// The argument of the calibration's kernels. Pointers are to the back end's memory. A fit's number is
// spectrum * piece_count + piece.
struct Calibration {
  Plane plane;  // raw samples, which normalise() replaces
  Segment* segments;
  int segment_count;
  int longest_segment;
  Piece* pieces;
  int piece_count;
  float* gains;  // see Segment::gains; they apply when a segment is measured and when it is normalised
  Clipping clipping;
  SegmentNoise* noise;   // [spectrum][segment]
  Bandpass* fits;        // [spectrum][piece]
  double* matrices;      // [fit][mean, variance][term][term]
  double* corrections;   // [fit][mean, variance][term]
  Range counted;         // the columns whose valid samples normalise() counts
  std::uint64_t* valid;  // that count is added to this

  BEAMSIFT_KERNEL Index fit_count() const { return Index{plane.rows} * piece_count; }
  // The factor for each of the segment's samples, or null if they are used as they are.
  BEAMSIFT_KERNEL const float* gains_of(const Segment& segment) const {
    return segment.gains < 0 ? nullptr : gains + segment.gains;
  }
};

namespace bandpass_detail {

template <class Real>
BEAMSIFT_KERNEL inline Real cubic(const Real* terms, Real x) {
  return terms[0] + x * (terms[1] + x * (terms[2] + x * terms[3]));
}

// The lower median of the team's `count` finite values; all other values must be infinite. It counts how many
// values lie below each one, which needs no branch on the data and no scratch memory.
template <class Team, int Held>
BEAMSIFT_KERNEL inline float median(const Team& team, const float (&values)[Held], int count) {
  int below[Held] = {};
  for (int member = 0; member < Team::kSize; ++member) {
    for (const float value : values) {
      const float other = team.from(member, value);
      for (int i = 0; i < Held; ++i) below[i] += other < values[i] ? 1 : 0;
    }
  }
  float result = -INFINITY;
  for (int i = 0; i < Held; ++i)
    result = below[i] <= (count - 1) / 2 && values[i] > result ? values[i] : result;
  return team.highest(result);
}

// The weight of a value that is this many standard errors off: 1 up to kFullWeight, and falling to 0 at
// kNoWeight. Noise seldom gets so far, so fits to skewed noise stay unbiased. Lower values would shed fainter
// signals, but also the noise's upper tail.
BEAMSIFT_KERNEL inline float trust(float errors) {
  constexpr float kFullWeight = 3.5F;
  constexpr float kNoWeight = 5;
  return fmaxf(0, fminf(1, (kNoWeight - errors) / (kNoWeight - kFullWeight)));
}

// The normal equations of a weighted polynomial fit. They are kept as the sums of weight * x^k, in `powers`,
// and of weight * x^k * residual, in `moments`.
struct NormalEquations {
  double powers[2 * kBandpassTerms - 1] = {};
  double moments[kBandpassTerms] = {};

  BEAMSIFT_KERNEL void add(double x, double residual, double weight) {
    for (int k = 0; k < 2 * kBandpassTerms - 1; ++k, weight *= x) {
      powers[k] += weight;
      if (k < kBandpassTerms) moments[k] += weight * residual;
    }
  }

  // Gives every member of the team the sums of the whole team.
  template <class Team>
  BEAMSIFT_KERNEL void pool(const Team& team) {
    for (double& power : powers) power = team.total(power);
    for (double& moment : moments) moment = team.total(moment);
  }

  // Writes the system for the batched LU. Terms from number `terms` on get a correction of zero.
  BEAMSIFT_KERNEL void store(int terms, double* matrix, double* vector) const {
    for (int i = 0; i < kBandpassTerms; ++i) {
      vector[i] = i < terms ? moments[i] : 0;
      for (int j = 0; j < kBandpassTerms; ++j) {
        matrix[i * kBandpassTerms + j] = i < terms && j < terms ? powers[i + j] : (i == j ? powers[0] : 0);
      }
    }
  }
};

// One member's share of the segments of a fit: its entry i is segment i * Team::kSize + member. A segment
// that is absent, constant or nearly all missing has `samples` of 0.
template <class Team>
struct Support {
  static constexpr int kHeld = kSupportSegments / Team::kSize;
  float x[kHeld] = {};
  float mean[kHeld];
  float sigma[kHeld];
  float samples[kHeld] = {};
  int count = 0;  // usable segments, in the whole team

  BEAMSIFT_KERNEL Support(const Calibration& calibration, Index fit, const Team& team) {
    // The deviation of 8 samples is already uncertain by a quarter.
    constexpr int kMinSamples = 8;
    const Piece piece = calibration.pieces[fit % calibration.piece_count];
    const SegmentNoise* row = calibration.noise + fit / calibration.piece_count * calibration.segment_count;
    for (int i = 0; i < kHeld; ++i) {
      mean[i] = sigma[i] = INFINITY;
      const int place = i * Team::kSize + team.member;
      if (place >= piece.segments) continue;
      const SegmentNoise noise = row[piece.first_segment + place];
      if (noise.count < kMinSamples || !(noise.sigma > 0)) continue;
      const Segment segment = calibration.segments[piece.first_segment + place];
      x[i] = piece.abscissa(segment.begin, 0.5F * static_cast<float>(segment.length - 1));
      mean[i] = noise.mean;
      sigma[i] = noise.sigma;
      samples[i] = static_cast<float>(noise.count);
      ++count;
    }
    count = team.total(count);
  }

  // How many terms to fit. Few segments cannot tell a curved band from a signal, so each term needs three or
  // four.
  BEAMSIFT_KERNEL int terms() const { return count >= 16 ? 4 : count >= 10 ? 3 : count >= 6 ? 2 : 1; }
};

}  // namespace bandpass_detail

// Runs one step of one fit. Step 0 starts from the medians of the segments, and later steps apply the last
// corrections. All but step kBandpassSteps then write the next systems. A singular system corrects nothing.
//
// A team of Team::kSize threads shares the fit's segments, and all of them must call this. A team has
// `member`, the caller's number; from(member, value), which returns that member's value; and highest(value)
// and total(value), which reduce a value over the team. Member 0 writes the results.
template <class Team>
BEAMSIFT_KERNEL inline void bandpass_step(const Calibration& calibration, Index fit, int step,
                                          const Team& team) {
  using namespace bandpass_detail;
  double* corrections = calibration.corrections + fit * 2 * kBandpassTerms;
  Bandpass model = step > 0 ? calibration.fits[fit] : Bandpass{};
  for (int k = 0; step > 0 && k < kBandpassTerms; ++k) {
    model.mean[k] += corrections[k];
    model.log_variance[k] += corrections[kBandpassTerms + k];
  }
  if (step == kBandpassSteps) {
    if (team.member == 0) calibration.fits[fit] = model;
    return;
  }

  const Support<Team> support(calibration, fit, team);
  constexpr int kHeld = Support<Team>::kHeld;
  if (step == 0 && support.count > 0) {
    model.valid = true;
    model.mean[0] = median(team, support.mean, support.count);
    model.log_variance[0] = 2 * log(static_cast<double>(median(team, support.sigma, support.count)));
  }

  float sigma[kHeld];
  float residual[kHeld];
  float deviation[kHeld];  // in standard errors
  for (int i = 0; i < kHeld; ++i) {
    sigma[i] = expf(0.5F * static_cast<float>(cubic<double>(model.log_variance, support.x[i])));
    residual[i] = static_cast<float>(support.mean[i] - cubic<double>(model.mean, support.x[i]));
    deviation[i] =
        support.samples[i] > 0 ? fabsf(residual[i]) / sigma[i] * sqrtf(support.samples[i]) : INFINITY;
  }
  // For Gaussian values, the median of |x| is the standard deviation divided by this. If the segments scatter
  // by more than their errors explain, as on a slope that the fit has yet to follow, the errors are scaled
  // up.
  constexpr float kMedianToSigma = 1.4826F;
  const float spread = fmaxf(1, kMedianToSigma * median(team, deviation, support.count));

  // Signals only add power, so the early steps give full weight to a dip, which may be the band rolling off.
  // They also fit the logarithm of the variance, which converges from afar. The late steps fit the variance's
  // ratio to the model, which removes the bias of that logarithm.
  const bool early = step < kBandpassSteps / 2;

  // Limits how hard one segment can pull on the variance in a late step.
  constexpr float kMaxVarianceRatio = 8;
  NormalEquations mean;
  NormalEquations variance;
  for (int i = 0; i < kHeld; ++i) {
    const float outlier = early && residual[i] < 0 ? 0 : deviation[i] / spread;
    const double weight = trust(outlier) * support.samples[i];
    if (!(weight > 0)) continue;
    const float ratio = support.sigma[i] / sigma[i];
    // A tone too faint to be clipped still adds variance, which would be taken out of its own S/N.
    const float excess = 2 * (ratio - 1) * sqrtf(support.samples[i]) / calibration.clipping.variance_spread;
    mean.add(support.x[i], residual[i], weight / (static_cast<double>(sigma[i]) * sigma[i]));
    variance.add(support.x[i], early ? 2 * logf(ratio) : fminf(ratio * ratio, kMaxVarianceRatio) - 1,
                 early ? weight : weight * trust(excess));
  }
  mean.pool(team);
  variance.pool(team);
  if (team.member > 0) return;
  calibration.fits[fit] = model;
  double* matrices = calibration.matrices + fit * 2 * kBandpassTerms * kBandpassTerms;
  mean.store(support.terms(), matrices, corrections);
  variance.store(support.terms(), matrices + Index{kBandpassTerms} * kBandpassTerms,
                 corrections + kBandpassTerms);
}

// Turns the raw samples of one segment of one spectrum into standard deviations above the noise's mean. The
// gain, 1 / sigma, is interpolated linearly across the segment. A segment without a valid fit becomes
// missing.
class SegmentScale {
 public:
  BEAMSIFT_KERNEL SegmentScale(const Calibration& calibration, Index row, int segment_index) {
    using bandpass_detail::cubic;
    const Segment segment = calibration.segments[segment_index];
    if (segment.piece < 0) return;
    const Bandpass& model = calibration.fits[row * calibration.piece_count + segment.piece];
    if (!model.valid) return;
    const Piece piece = calibration.pieces[segment.piece];
    for (int k = 0; k < kBandpassTerms; ++k) mean[k] = static_cast<float>(model.mean[k]);
    x = piece.abscissa(segment.begin);
    x_step = 2 / static_cast<float>(piece.length);
    const auto gain_at = [&](float at) {
      return expf(-0.5F * static_cast<float>(cubic<double>(model.log_variance, at)));
    };
    gain = gain_at(x);
    gain_step = (gain_at(piece.abscissa(segment.begin + segment.length)) - gain) / segment.length;
  }

  // Normalises the sample that lies `offset` columns into the segment.
  BEAMSIFT_KERNEL float operator()(float sample, int offset) const {
    const auto at = static_cast<float>(offset);
    const float value = (sample - bandpass_detail::cubic(mean, x + at * x_step)) * (gain + at * gain_step);
    return value > kLimit ? kLimit : (value < -kLimit ? -kLimit : value);
  }

  // Samples are clamped to this many sigmas. Its square, 1e24, leaves a float room for sums of many of them.
  static constexpr float kLimit = 1e12F;
  float mean[kBandpassTerms] = {};
  float x = 0;
  float x_step = 0;
  float gain = NAN;
  float gain_step = 0;
};

}  // namespace beamsift
