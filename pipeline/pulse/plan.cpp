#include "pipeline/pulse/plan.hpp"

#include <fmt/core.h>

#include "pipeline/core/errors.hpp"
#include "pipeline/samples/noise.hpp"

namespace beamsift {
namespace {

constexpr Index kFewestChannels = 2 * Index{kEighths};
// Fewer cannot give a channel's noise.
constexpr Index kFewestSpectra = 8;
constexpr Index kMostSpectra = kOpenEnded;
// A width's noise cannot be measured in fewer than about this many of it.
constexpr double kFewestWidths = 16;
constexpr double kLongestDelay = 1 << 30;
constexpr int kShortestChunk = 512;
constexpr int kMostLevels = 21;
// A level holds a delay of this many samples per channel, so a fit has half as many across its smearing.
// The least costs 1% of S/N, and is for hundreds of beams, whose histories would not otherwise fit a card.
constexpr int kMostHeld = 12;
constexpr int kLeastHeld = 7;
constexpr Index kRoomyHistoryBytes = Index{40} << 30;

const Header& searchable(const Header& header) {
  if (header.channels < kFewestChannels || header.channels > kMostPulseChannels) {
    throw InputError(fmt::format("it has {} channels, and the pulse search takes from {} to {}",
                                 header.channels, kFewestChannels, kMostPulseChannels));
  }
  if (header.spectra < kFewestSpectra || header.spectra > kMostSpectra) {
    throw InputError(fmt::format("it has {} spectra, and the pulse search takes from {} to 2^40",
                                 header.spectra, kFewestSpectra));
  }
  const double lowest_mhz = rising_mhz(header, 0);
  if (lowest_mhz <= 0 || header.channel_hz() * 1e-6 < 1e-12 * lowest_mhz) {
    throw InputError(
        fmt::format("its lowest channel is at {} MHz, so its dispersion cannot be computed", lowest_mhz));
  }
  return header;
}

struct LevelChoice {
  double widest;
  int top;
  int chunk;
};

LevelChoice choose_levels(const Header& header, const PulseSettings& settings, double max_delay) {
  const auto channels = static_cast<double>(header.channels);
  const double widest = std::clamp(settings.max_width_s / header.spectrum_s, 1.0,
                                   std::max(1.0, static_cast<double>(header.spectra) / kFewestWidths));
  int top = 0;
  while (top < kMostLevels &&
         (4.5 * (1 << top) < widest || kSmearSamples * channels * (1 << top) < max_delay))
    ++top;
  if (top == kMostLevels || max_delay > kLongestDelay) {
    throw MemoryError(fmt::format(
        "a sweep of {:.4g} s and widths to {:.4g} s would need more than {:.0f} MiB for each beam, and are "
        "past the limit on their size; lower the DM limit or max_width_s",
        max_delay * header.spectrum_s, settings.max_width_s, 4 * channels * (16 << top) / kMebibyte));
  }
  // The widest pulse must be a small part of a chunk, or the baseline would take it.
  return {widest, top, std::max(kShortestChunk, 16 << top)};
}

}  // namespace

Index PulsePlan::lookahead(const Header& header, const PulseSettings& settings) {
  const Dispersion dispersion(searchable(header), settings.dispersion_constant);
  const LevelChoice levels = choose_levels(header, settings, dispersion.delay_of(settings.dm_max));
  return std::max<Index>(levels.chunk, std::llround(std::ceil(kFewestWidths * levels.widest)));
}

PulsePlan::PulsePlan(const Header& input, BeamField beam_field, const PulseSettings& chosen,
                     const std::vector<Mask>& masks)
    : Plan(searchable(input), std::move(beam_field), masks),
      settings(chosen),
      dispersion(input, chosen.dispersion_constant),
      max_delay(dispersion.delay_of(chosen.dm_max)) {
  const auto channels = static_cast<double>(header.channels);
  const auto [widest, top, chunk_spectra] = choose_levels(header, settings, max_delay);
  chunk = chunk_spectra;
  spare = field.measures ? chunk : 0;
  clip_sigmas = plan_clipping(degrees_of_freedom(header)).sigmas;
  max_width = std::max(widest, max_delay / channels * 2);
  max_fit_delay = 1.1 * max_delay + 2;

  // A boxcar of three samples that is off by half a step across its band loses `tolerance` of its S/N.
  const double step = 6 * std::sqrt(std::pow(1 - settings.tolerance, -4) - 1);
  // What the first pass keeps of all but the least favoured pulses.
  seed_snr = static_cast<float>(settings.snr * 0.74 * (1 - settings.tolerance));
  sums = SumPlan(dispersion, header.channels,
                 {chunk, top + 1, dispersion.delay_of(settings.dm_min), max_delay, step});

  for (int held = kMostHeld; held >= kLeastHeld; --held) {
    lay_out_history(top, held);
    if (history_samples * field.searched() <= kRoomyHistoryBytes) break;
  }
}

void PulsePlan::lay_out_history(int top, double held) {
  levels.clear();
  history_samples = 0;
  for (int level = 0; level <= top; ++level) {
    const Index samples = chunk >> level;
    // The top levels keep a second delay, for seeds that wait on a brighter burst.
    const double delay =
        level + 2 > top ? 2 * max_fit_delay / (1 << level)
                        : std::min(max_fit_delay / (1 << level), held * static_cast<double>(header.channels));
    const Index wanted =
        std::min(std::llround(delay) + kNoiseSamples, static_cast<long long>(header.spectra >> level));
    const auto length = static_cast<int>(round_up(wanted, samples) + samples + (spare >> level));
    // The odd pitch spreads a track's channels over the cache.
    levels.push_back({history_samples, length, static_cast<int>(round_up(length, 128)) + 64});
    history_samples += levels.back().pitch * header.channels;
  }
}

double PulsePlan::expected_false_alarms(Index spectra) const {
  // The fit lifts a peak by about half a sigma. Narrow boxes in quarter bands have the heaviest tails.
  constexpr double kLift = 0.5;
  double per_spectrum = 0;
  for (int level = 0; level < level_count(); ++level) {
    const Index trials = std::ranges::count(sums.searched().partials, level, &PartialSum::level);
    const double degrees = degrees_of_freedom(header) * static_cast<double>(header.channels << level) / 2;
    per_spectrum +=
        static_cast<double>(trials) / (2 << level) * tail_probability(degrees, settings.snr - kLift);
  }
  return per_spectrum * static_cast<double>(spectra * beams);
}

}  // namespace beamsift
