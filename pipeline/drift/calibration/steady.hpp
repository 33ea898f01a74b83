#pragma once

// The two measurements behind a second bandpass fit, as both back ends run them. The first tells where a
// cubic has failed to follow the band, and the second gives the band's shape there. flattening.hpp uses them.
// Both are made in each quarter of the window, so that what is steady can be told from what moves.

#include "pipeline/drift/calibration/bandpass.hpp"

namespace beamsift {

constexpr int kWindowQuarters = 4;
// The widest bin of the steady spectrum, in channels. A thread holds one bin in its registers.
constexpr int kMaxBinChannels = 16;

// The rows of one quarter. In a window of under four spectra, some quarters are empty.
BEAMSIFT_KERNEL inline Range quarter_rows(const Plane& plane, int quarter) {
  return {Index{plane.rows} * quarter / kWindowQuarters, Index{plane.rows} * (quarter + 1) / kWindowQuarters};
}

// How many values segment_misfit() has. They are numbered as [piece][segment of its support][quarter].
BEAMSIFT_KERNEL inline Index misfit_count(const Calibration& calibration) {
  return Index{calibration.piece_count} * kSupportSegments * kWindowQuarters;
}

// How far a segment's mean lies above a piece's finished fit in one quarter, in standard errors. It is 0 if
// there is nothing to compare.
BEAMSIFT_KERNEL inline float segment_misfit(const Calibration& calibration, Index item) {
  using bandpass_detail::cubic;
  const Index piece_index = item / kWindowQuarters / kSupportSegments;
  const Piece piece = calibration.pieces[piece_index];
  const auto place = static_cast<int>(item / kWindowQuarters % kSupportSegments);
  if (place >= piece.segments) return 0;
  const Segment segment = calibration.segments[piece.first_segment + place];
  const double x = piece.abscissa(segment.begin, 0.5F * static_cast<float>(segment.length - 1));
  const Range rows = quarter_rows(calibration.plane, static_cast<int>(item % kWindowQuarters));
  float sum = 0;
  float samples = 0;
  for (Index row = rows.begin; row < rows.end; ++row) {
    const SegmentNoise noise =
        calibration.noise[row * calibration.segment_count + piece.first_segment + place];
    const Bandpass& model = calibration.fits[row * calibration.piece_count + piece_index];
    if (!model.valid || !(noise.sigma > 0)) continue;
    const auto count = static_cast<float>(noise.count);
    sum += count * static_cast<float>(noise.mean - cubic(model.mean, x)) *
           expf(-0.5F * static_cast<float>(cubic(model.log_variance, x)));
    samples += count;
  }
  return samples > 0 ? sum / sqrtf(samples) : 0;
}

// The raw power in some neighbouring channels. A value with no valid sample is NaN.
struct SteadyBin {
  // In each quarter: the mean of the middle half of the channels, by power. So narrow tones drop out.
  float quarters[kWindowQuarters];
  float channels[kMaxBinChannels];  // each channel's mean over the window
};

// The argument of the kernel that measures the steady spectrum. Pointers are to the back end's memory.
struct SteadySpectrum {
  Plane plane;        // raw samples
  const int* starts;  // [bin]: its first column
  int bin_channels;
  Index count;
  SteadyBin* bins;

  BEAMSIFT_KERNEL void measure(Index bin) const {
    float sums[kMaxBinChannels] = {};
    float counts[kMaxBinChannels] = {};
    for (int quarter = 0; quarter < kWindowQuarters; ++quarter) {
      float means[kMaxBinChannels] = {};
      float valid[kMaxBinChannels] = {};
      const Range rows = quarter_rows(plane, quarter);
      for (Index row = rows.begin; row < rows.end; ++row) {
        const float* samples = plane.row(row) + starts[bin];
        for (int i = 0; i < kMaxBinChannels; ++i) {
          const float sample = i < bin_channels ? samples[i] : NAN;
          means[i] += std::isnan(sample) ? 0 : sample;
          valid[i] += std::isnan(sample) ? 0 : 1;
        }
      }
      for (int i = 0; i < kMaxBinChannels; ++i) {
        sums[i] += means[i];
        counts[i] += valid[i];
        means[i] = valid[i] > 0 ? means[i] / valid[i] : NAN;
      }
      bins[bin].quarters[quarter] = middle_mean(means);
    }
    for (int i = 0; i < kMaxBinChannels; ++i)
      bins[bin].channels[i] = counts[i] > 0 ? sums[i] / counts[i] : NAN;
  }

  // The mean of the values that are not NaN, without their highest and lowest quarters. It ranks them by
  // counting, as bandpass_detail::median() does.
  BEAMSIFT_KERNEL static float middle_mean(const float (&values)[kMaxBinChannels]) {
    int present = 0;
    for (const float value : values) present += std::isnan(value) ? 0 : 1;
    const int trimmed = present / 4;
    // With bitwise operators this loop has no branches, and the CPU takes all values in one vector.
    const auto bit = [](bool condition) { return static_cast<int>(condition); };
    float kept[kMaxBinChannels];
    for (int i = 0; i < kMaxBinChannels; ++i) {
      int rank = 0;
      for (int other = 0; other < kMaxBinChannels; ++other)
        rank += bit(values[other] < values[i]) | (bit(values[other] == values[i]) & bit(other < i));
      const int is_middle =
          bit(rank >= trimmed) & bit(rank < present - trimmed) & bit(!std::isnan(values[i]));
      kept[i] = is_middle != 0 ? values[i] : 0;
    }
    float sum = 0;
    for (const float value : kept) sum += value;
    return present > 0 ? sum / static_cast<float>(present - 2 * trimmed) : NAN;
  }
};

}  // namespace beamsift
