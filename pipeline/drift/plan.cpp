#include "pipeline/drift/plan.hpp"

#include <fmt/core.h>

#include <bit>

#include "pipeline/core/errors.hpp"
#include "pipeline/drift/first_pass/levels.hpp"
#include "pipeline/samples/noise.hpp"
#include "pipeline/samples/stack.hpp"

namespace beamsift {

double asked_spectra(const Header& header, const DriftSettings& settings) {
  return std::max(2.0, std::ceil(settings.window_s / header.spectrum_s - 1e-6));
}

DriftPlan::DriftPlan(const Header& input, BeamField beam_field, const DriftSettings& chosen,
                     const std::vector<Mask>& masks)
    : Plan(input, std::move(beam_field), masks),
      settings(chosen),
      coarse(find_coarse_channels(input, chosen)),
      layout(coarse.fitted),
      clipping(plan_clipping(degrees_of_freedom(input))) {
  if (header.channels < kMinChannels) {
    throw InputError(fmt::format("it has {} channels, and the noise cannot be measured in fewer than {}",
                                 header.channels, kMinChannels));
  }

  const auto spectra =
      static_cast<Index>(std::min(asked_spectra(header, settings), static_cast<double>(header.spectra)));
  if (spectra > kMaxWindowSpectra) {
    throw InputError(fmt::format("a window of {} spectra is past the limit of {}; lower window_s to {:.4g}",
                                 spectra, kMaxWindowSpectra, 0.999 * kMaxWindowSpectra * header.spectrum_s));
  }
  tree = {static_cast<int>(spectra), std::max(2, static_cast<int>(std::bit_ceil<std::uint64_t>(spectra)))};
  hop = ceil_div(spectra, 2);

  // A tone that crosses over half of the band in one spectrum leaves no noise to measure it against. For the
  // same reason, a box covers at most a quarter of the band, unless the drift needs more.
  const auto channels = static_cast<double>(header.channels);
  const double rate = std::min(settings.max_rate_hz_s / drift_hz_s(1), channels / 2);
  // The most channels that a track may cross in a window. A float counts whole channels exactly up to 2^24.
  constexpr double kMaxTravel = 1 << 24;
  const double fastest = std::min<double>(kLevelColumnsPerRow << (kMaxDriftLevels - 1), kMaxTravel / spectra);
  if (rate > fastest) {
    throw InputError(fmt::format("a drift of {} Hz/s is past the limit of {:.4g} Hz/s for these windows",
                                 settings.max_rate_hz_s, drift_hz_s(fastest)));
  }
  max_rate = static_cast<float>(rate);
  // A fit may go this factor, and one step of the first pass, beyond the drift limit, so that a tone right at
  // the limit is not biased. The 2% is a judgement.
  constexpr double kFitBeyond = 1.02;
  max_fit_rate =
      spectra > 1 ? static_cast<float>(kFitBeyond * rate + 1.0 / static_cast<double>(spectra - 1)) : 0;
  const double widest = std::min(static_cast<double>(settings.max_width_channels), channels / 4);
  max_width = static_cast<float>(std::max(widest, kFitBeyond * rate + 1));

  flattening = Flattening(coarse.known ? coarse.size : 0, max_width);

  // Levels are added until the last one has a box as wide, and tracks as fast, as were asked for.
  levels = 1;
  while ((2 << (levels - 1)) < widest || (kLevelColumnsPerRow << (levels - 1)) < rate) ++levels;
  // The share of a tone's S/N that the first pass is taken to keep at worst, in a tree of up to 32 rows and
  // in a deeper one, whose tracks are rougher. Lower values lose fewer tones, but give the exact pass more
  // noise to fit. No measurement of the two values is on record. tests/search/sensitivity.cpp checks their
  // effect: 95% of tones of S/N 13 are found at a threshold of 10.
  constexpr double kShallowTreeKeeps = 0.62;
  constexpr double kDeepTreeKeeps = 0.55;
  seed_snr = static_cast<float>(settings.snr * (tree.size <= 32 ? kShallowTreeKeeps : kDeepTreeKeeps));

  const Index box = std::max<Index>(std::llround(max_width), Index{1} << levels);
  zone = Index{1} << std::max(kLeastZoneBits, levels);
  if (field.cancels()) patch_channels = std::clamp<Index>(kPatchSamples / tree.size, 32, 1024);
  half_travel = std::llround(0.5 * max_fit_rate * static_cast<double>(spectra)) + 1;
  margin = half_travel + 2 * box + 2 * Index{kCellChannels};
  seam = std::llround(max_width);
  reach = 2 * (half_travel + box);
  take({});
}

Index DriftPlan::shard_overlap() const {
  return 2 * reach + std::llround(max_fit_rate * static_cast<double>(header.spectra - tree.spectra));
}

void DriftPlan::take(Shard share) {
  shard = share;
  own = shard.of(header.channels);
  covered = own.widened(shard_overlap()).blocks(zone).scaled(zone).within(band());
}

Range DriftPlan::window(Index index, Index spectra) const {
  const Index begin = std::min(index * hop, spectra - tree.spectra);
  return {begin, begin + tree.spectra};
}

double DriftPlan::expected_false_alarms(Index spectra) const {
  // The estimate counts the independent tracks of each width, and multiplies by the chance that noise passes
  // the threshold on one. The fit lifts a peak of noise by about kLift sigmas. That value, and the 1.5 widths
  // per spectrum beyond which drifts count under the next width, are rough figures that are checked only
  // through the result.
  constexpr double kLift = 0.3;
  double per_channel = 0;
  for (double width = 1; width <= max_width; width *= 2) {
    const double drifts = 1 + 2 * std::min<double>(max_rate / width, 1.5) * tree.spectra;
    const double degrees = degrees_of_freedom(header) * tree.spectra * width;
    per_channel += drifts / width * tail_probability(degrees, settings.snr - kLift);
  }
  return per_channel * static_cast<double>(header.channels) * static_cast<double>(windows(spectra) * beams);
}

}  // namespace beamsift
