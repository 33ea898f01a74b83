#include "pipeline/pulse/fit/trials.hpp"
#include "pipeline/pulse/verdicts/sifter.hpp"

namespace beamsift {
namespace {

// The S/N that `spectrum` would have if all its pieces were in the usual ratio to the pulse's. A median
// leaves out the few pieces where something else crosses the track.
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

void sight_bursts(PulseEngine& engine, const PulseTracker& tracker, Index first_beam,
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
  const auto those_above = [&](double white_snr) {
    return fits_where(probes, [&](const PulseFit& probe) {
      return probe.pulse.snr * std::sqrt(probe.noise.variances[1]) >= white_snr;
    });
  };

  // A beam's own noise costs a hundred times its sum, so it is taken to be the burst's until it matters.
  PulseTrials trials(engine);
  trials.sum_tracks(those_above(0));
  const std::vector<PulseFit*> bright = those_above(sighting_snr(field));
  trials.measure_noise(bright);
  trials.sum_tracks(bright);

  std::vector<double> most_shared(probes.size(), INFINITY);
  constexpr double kWorthSplitting = 3;
  constexpr double kMedianError = 1;
  const std::vector<PulseFit*> split = those_above(kWorthSplitting);
  for (std::size_t next = 0;
       const std::vector<Series::Box>& spectrum : trials.spectra(split, kProfilePieces)) {
    const Index i = split[next++] - probes.data();
    most_shared[i] = like_snr(owners[i]->strongest, spectrum) + kMedianError;
  }

  for (std::size_t i = 0; i < probes.size(); ++i) {
    const Pulse& sum = probes[i].pulse;
    const double valid_share = sum.valid_fraction / owners[i]->strongest.valid_fraction;
    Sighting& sighting = owners[i]->sightings[first_beam + sum.beam];
    sighting = Sighting::of_sum(field, sum.snr, valid_share);
    sighting.shared_snr = std::min(sighting.snr, std::min(sum.snr, most_shared[i]));
    if (!Sighting::may_be_covered(valid_share)) continue;
    if (const std::optional<double> snr = tracker.erased_snr(sum.beam, sum.track))
      sighting = {Sighting::Kind::covered, std::max(sighting.shared_snr, *snr)};
  }
}

}  // namespace beamsift
