#include "pipeline/pulse/plan.hpp"

#include <fmt/core.h>

#include <array>

#include "pipeline/core/errors.hpp"
#include "pipeline/samples/noise.hpp"

namespace beamsift {
namespace {

// Each eighth of the band needs two channels, to have a dispersion delay across it.
constexpr Index kFewestChannels = 2 * Index{kEighths};
// Cleaning does not measure a channel's noise from fewer samples than this.
constexpr Index kFewestSpectra = 8;
// The data must last this many times the widest pulse, so that the noise of such boxcars can be measured.
// This value is a judgement, not a measurement.
constexpr double kFewestWidths = 16;
// The top level must have at most this many samples across the widest pulse. The level's boxcar of 3 samples
// then keeps sqrt(3 / 4.5) = 82% of the S/N of a square pulse.
constexpr double kWidestSamples = 4.5;
// A chunk has at least this many samples on the top level, so it is at least 16 / 4.5 = 3.6 times as long as
// the widest pulse. In a shorter chunk, the baseline would absorb more of such a pulse. A longer one delays
// candidates. The kernels also need a multiple of kCellSize.
constexpr int kTopChunkSamples = 16;
// Cleaning measures each channel in 16 slices of a chunk, and this gives a slice 32 samples. This value is a
// judgement, not a measurement.
constexpr int kShortestChunk = 512;
// These two keep the lengths of chunks, and delays in spectra, within 32-bit integers.
constexpr int kMostLevels = 21;
constexpr double kLongestDelay = 1 << 30;
// A fit may pass the highest DM by this factor and by two spectra, so that a pulse at the limit is not fitted
// low. More would need a longer history. This value is a judgement, not a measurement.
constexpr double kFitDelayFactor = 1.1;
// The share of a pulse's S/N that the first pass is taken to keep, apart from the loss to its DM steps. It
// loses the rest to its few widths and sub-bands, and to rounded delays. A lower value misses fewer pulses
// near the threshold, and fits more seeds that are noise. It is a judgement, and
// tests/search/pulse_sensitivity.cpp checks the outcome.
constexpr double kSeedShare = 0.74;
// By default a beam's history and partial sums may take this much, so that one beam fits a GPU of 8 GB. All
// beams' may take kRoomyBytes, which leaves room for the rest on a GPU of 80 GB.
constexpr Index kRoomyBeamBytes = Index{4} << 30;
constexpr Index kRoomyBytes = Index{54} << 30;

// The forms of history, from the best to the leanest. HistoryPlan explains `held`. A lower one costs S/N:
// about 2.5% at 4. A compact history takes longer to write and to read.
struct HistoryForm {
  HistoryPlan (*plan)(const Dispersion&, const HistoryNeeds&, double held);
  double held;
};
constexpr auto kHistoryForms = std::to_array<HistoryForm>({{HistoryPlan::plain, 12},
                                                           {HistoryPlan::plain, 10},
                                                           {HistoryPlan::plain, 8},
                                                           {HistoryPlan::compact, 12},
                                                           {HistoryPlan::compact, 10},
                                                           {HistoryPlan::compact, 8},
                                                           {HistoryPlan::compact, 6},
                                                           {HistoryPlan::compact, 5},
                                                           {HistoryPlan::compact, 4}});

// Returns the header, or throws InputError if the search cannot take such data.
const Header& searchable(const Header& header) {
  if (header.channels < kFewestChannels || header.channels > kMostPulseChannels) {
    throw InputError(fmt::format("it has {} channels, and the pulse search takes from {} to {}",
                                 header.channels, kFewestChannels, kMostPulseChannels));
  }
  if (header.spectra < kFewestSpectra || header.spectra > kOpenEnded) {
    throw InputError(fmt::format("it has {} spectra, and the pulse search takes from {} to 2^40",
                                 header.spectra, kFewestSpectra));
  }
  const double lowest_mhz = rising_mhz(header, 0);
  // Channels that are narrower than 1e-12 of their frequency have delays that doubles can hardly tell apart.
  if (lowest_mhz <= 0 || header.channel_hz() * 1e-6 < 1e-12 * lowest_mhz) {
    throw InputError(
        fmt::format("its lowest channel is at {} MHz, so its dispersion cannot be computed", lowest_mhz));
  }
  return header;
}

struct LevelChoice {
  double widest;  // the widest pulse to search for, in spectra
  double smear;   // the most that the mean channel smears a pulse, in spectra
  int top;        // the coarsest level
  int chunk;
};

// The top level is the first that is coarse enough both for the widest pulse and for the largest smearing.
LevelChoice choose_levels(const Header& header, const PulseSettings& settings, const Dispersion& dispersion) {
  const auto channels = static_cast<double>(header.channels);
  const double max_delay = dispersion.delay_of(settings.dm_max);
  const double widest = std::clamp(PulsePlan::widest_s(header, settings) / header.spectrum_s, 1.0,
                                   std::max(1.0, static_cast<double>(header.spectra) / kFewestWidths));
  const double smear =
      std::max(std::abs(max_delay - dispersion.coherent_delay()),
               std::abs(dispersion.delay_of(settings.dm_min) - dispersion.coherent_delay())) /
      channels;
  int top = 0;
  while (top < kMostLevels && (kWidestSamples * (1 << top) < widest || kSmearSamples * (1 << top) < smear))
    ++top;
  if (top == kMostLevels || max_delay > kLongestDelay) {
    throw MemoryError(fmt::format(
        "a delay of {:.4g} s and widths to {:.4g} s would need more than {:.0f} MiB for each beam, and are "
        "past the limit on their size; lower the DM limit or max_width_s",
        max_delay * header.spectrum_s, settings.max_width_s, 4 * channels * (16 << top) / kMebibyte));
  }
  return {widest, smear, top, std::max(kShortestChunk, kTopChunkSamples << top)};
}

}  // namespace

double PulsePlan::widest_s(const Header& header, const PulseSettings& settings) {
  // Data are sampled slowly because their transients are slow, so the default covers this many spectra too.
  // The value is a judgement: it needs no more than the shortest chunk.
  constexpr double kDefaultSpectra = 32;
  return settings.max_width_s == PulseSettings::kDefaultWidthS
             ? std::max(settings.max_width_s, kDefaultSpectra * header.spectrum_s)
             : settings.max_width_s;
}

Index PulsePlan::lookahead(const Header& header, const PulseSettings& settings) {
  const Dispersion dispersion(searchable(header), settings.dispersion_constant, settings.coherent_dm);
  const LevelChoice levels = choose_levels(header, settings, dispersion);
  return std::max<Index>(levels.chunk, std::llround(std::ceil(kFewestWidths * levels.widest)));
}

PulsePlan::PulsePlan(const Header& input, BeamField beam_field, const PulseSettings& chosen,
                     const std::vector<Mask>& masks)
    : Plan(searchable(input), std::move(beam_field), masks),
      settings(chosen),
      dispersion(input, chosen.dispersion_constant, chosen.coherent_dm),
      max_delay(dispersion.delay_of(chosen.dm_max)) {
  const auto [widest, smear, top, chunk_spectra] = choose_levels(header, settings, dispersion);
  chunk = chunk_spectra;
  clip_sigmas = plan_clipping(degrees_of_freedom(header)).sigmas;
  // A fit must be able to cover a pulse's smearing, so it may go to twice the largest.
  max_width = std::max(widest, 2 * smear);
  max_fit_delay = kFitDelayFactor * max_delay + 2;

  // The DM step, as a delay in a level's samples. A pulse is at most half a step from a trial, which widens a
  // boxcar of 3 samples to hypot(3, step / 2). S/N goes as width^-1/2, so this step loses `tolerance` of the
  // S/N.
  const double step = 6 * std::sqrt(std::pow(1 - settings.tolerance, -4) - 1);
  sums = SumPlan(dispersion, header, {chunk, top + 1, dispersion.delay_of(settings.dm_min), max_delay, step});
  history = choose_history();
  batches = SumBatches(sums, chunk);
  screen_snr = static_cast<float>(settings.snr * kSeedShare * (1 - settings.tolerance));
  seed_snr = static_cast<float>(screen_snr * sums.kept_share);
}

HistoryPlan PulsePlan::choose_history() const {
  const Index allowed = settings.beam_mib > 0 ? settings.beam_mib * kMebibyte
                                              : std::min(kRoomyBeamBytes, kRoomyBytes / field.searched());
  const Index room = allowed - sums.ring_samples;
  // The form is chosen for endless data, so that a file and a stream give the same result.
  HistoryNeeds needs{header.channels, kOpenEnded, chunk, max_fit_delay, level_count()};
  // All that fit are as good as each other here, so the first of them is taken.
  const auto form = std::ranges::min_element(kHistoryForms, {}, [&](const HistoryForm& some) {
    return std::max(room, some.plan(dispersion, needs, some.held).bytes());
  });
  needs.spectra = header.spectra;
  return form->plan(dispersion, needs, form->held);
}

// Counts one independent try in every two samples of each trial of the first pass. Each try is given the
// chi-squared distribution of two samples in a quarter of the band, since such boxcars exceed a threshold
// most often.
double PulsePlan::expected_false_alarms(Index spectra) const {
  // The fit climbs on the noise, and raises a peak by about this many sigmas. The value is an estimate.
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
