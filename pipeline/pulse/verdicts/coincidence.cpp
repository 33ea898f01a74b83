// Measures bursts in the beams that did not fit them. pipeline/beams/verdict.hpp judges the result.

#include "pipeline/pulse/fit/trials.hpp"
#include "pipeline/pulse/verdicts/sifter.hpp"

namespace beamsift {
namespace {

// How much of another beam's `spectrum` along the track can be the same signal as `pulse`. The result is the
// pulse's S/N times the weighted median of the ratio of the two spectra. The median leaves out the few pieces
// of the band in which something else crosses the track.
double like_snr(const Pulse& pulse, std::span<const Series::Box> spectrum) {
  std::vector<std::pair<double, double>> ratios;  // each with its weight
  double weight = 0;
  for (int piece = 0; piece < kProfilePieces; ++piece) {
    const double own = pulse.spectrum[piece];
    if (own <= 0 || spectrum[piece].count == 0) continue;
    ratios.emplace_back(spectrum[piece].snr() / own, own);
    weight += own / 2;
  }
  std::ranges::sort(ratios);
  const auto median =
      std::ranges::find_if(ratios, [&](const auto& ratio) { return (weight -= ratio.second) < 0; });
  return median == ratios.end() ? 0 : median->first * pulse.snr;
}

}  // namespace

void sight_bursts(PulseEngine& engine, std::span<const TakenSignals> taken, Index first_beam,
                  std::span<Burst> bursts) {
  const BeamField& field = engine.plan().field;
  std::vector<PulseFit> probes;
  std::vector<Burst*> owners;
  for (Burst& burst : bursts) {
    for (Index beam = 0; beam < engine.beams(); ++beam) {
      if (burst.sightings[first_beam + beam].kind == Sighting::Kind::fitted) continue;
      LocalNoise& noise = probes.emplace_back(Pulse{.beam = beam, .track = burst.strongest.track}).noise;
      noise.baseline = burst.strongest.baseline;
      noise.variances.fill(burst.strongest.variance);
      owners.push_back(&burst);
    }
  }
  // The probes whose S/N against white noise is at least `white_snr`. A burst that is interference by its own
  // shape has its verdict already, so its beams get only the first, rough sum.
  const auto those_above = [&](double white_snr) {
    return fits_where(probes, [&](const PulseFit& probe) {
      return probe.pulse.snr * std::sqrt(probe.noise.variances[1]) >= white_snr &&
             !is_interference(engine.plan(), owners[&probe - probes.data()]->strongest);
    });
  };

  // Measuring a beam's noise costs about a hundred times as much as summing the track. So each beam is first
  // given the noise of the burst's own beam, and is measured only if its sum is high enough to matter.
  PulseTrials trials(engine);
  trials.sum_tracks(fits_where(probes, [](const PulseFit&) { return true; }));
  const std::vector<PulseFit*> bright = those_above(sighting_snr(field));
  trials.measure_noise(bright);
  trials.sum_tracks(bright);

  // A beam's spectrum is compared with the burst's only above this S/N, since a weaker sum has an S/N under
  // 0.75 in each of 16 pieces. The median of noisy ratios may read low, so like_snr() is allowed kMedianError
  // more. Both values are judgements, not measurements.
  constexpr double kWorthSplitting = 3;
  constexpr double kMedianError = 1;
  std::vector<double> most_shared(probes.size(), INFINITY);
  const std::vector<PulseFit*> split = those_above(kWorthSplitting);
  for (std::size_t next = 0; const PulseSpectrum& spectrum : trials.spectra(split, kProfilePieces)) {
    const Index i = split[next++] - probes.data();
    most_shared[i] = like_snr(owners[i]->strongest, spectrum.boxes) + kMedianError;
  }

  for (std::size_t i = 0; i < probes.size(); ++i) {
    const Pulse& sum = probes[i].pulse;
    const double valid_share = sum.valid_fraction / owners[i]->strongest.valid_fraction;
    Sighting& sighting = owners[i]->sightings[first_beam + sum.beam];
    sighting = Sighting::of_sum(field, sum.snr, valid_share);
    sighting.shared_snr = std::min(sighting.snr, std::min(sum.snr, most_shared[i]));
    // If much of the track is missing, this beam may have erased the same signal after fitting it to another
    // track.
    if (!Sighting::may_be_covered(valid_share)) continue;
    if (const std::optional<double> snr = taken[sum.beam].snr_on(engine.plan(), sum.track))
      sighting = {Sighting::Kind::covered, std::max(sighting.shared_snr, *snr)};
  }
}

}  // namespace beamsift
