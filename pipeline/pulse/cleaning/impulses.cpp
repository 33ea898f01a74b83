#include "pipeline/pulse/cleaning/impulses.hpp"

namespace beamsift {

double sure_impulse_delay(const PulsePlan& plan) {
  // Nothing that is surely dispersed beyond this DM is removed, whatever `rfi_dm` is. The nearest pulsars
  // have a DM of 2.4 to 3.
  constexpr double kHighestImpulseDm = 2;
  return plan.dispersion.delay_of(std::min(plan.settings.rfi_dm, kHighestImpulseDm));
}

Blip blip_of(const ImpulseSuspect& suspect, Index first) {
  const auto [spectra, channels] = suspect.box.region();
  return {static_cast<double>(first + spectra.begin), static_cast<double>(spectra.size()), channels,
          suspect.snr};
}

void mark_recurring(std::vector<ImpulseSuspect>& suspects, Index first, Recurrence& recent) {
  // A box recurs if it has had this many like it. Fewer could be the scintles or components of one burst. The
  // value is a judgement, not a measurement.
  constexpr Index kRecurrences = 4;
  std::ranges::sort(suspects, {}, &ImpulseSuspect::order);
  for (const ImpulseSuspect& suspect : suspects) {
    if (!suspect.cut) recent.add(blip_of(suspect, first));
  }
  for (ImpulseSuspect& suspect : suspects)
    suspect.sure = suspect.sure ||
                   (!suspect.cut && recent.count(blip_of(suspect, first), kRecurrences + 1) > kRecurrences);
}

// A few antennas have sidelobes in which a source is bright in any number of beams.
bool shows_widespread(const BeamField& field) { return field.measures && field.antennas == 0; }

void mark_widespread(const BeamField& field, std::span<std::vector<ImpulseSuspect>> suspects) {
  if (!shows_widespread(field)) return;
  struct Middle {
    int spectrum;
    int channel;
    ImpulseSuspect* suspect;
    Index strongest_beam;  // of the suspects that hold this middle
    float strongest_snr;
    Index witnesses = 0;
    Index last_witness = -1;
  };
  std::vector<Middle> middles;
  for (Index beam = 0; beam < std::ssize(suspects); ++beam) {
    for (ImpulseSuspect& suspect : suspects[beam]) {
      const SampleBox& box = suspect.box;
      if (suspect.sure) continue;
      middles.push_back({box.first_spectrum + box.spectra / 2, box.first_channel + box.channels / 2, &suspect,
                         beam, suspect.snr});
    }
  }
  if (middles.empty()) return;
  std::ranges::sort(middles, {}, &Middle::spectrum);
  // Calls visit(middle, beam, snr) for each suspect and each middle in it, beam by beam.
  const auto for_each_holder = [&](const auto& visit) {
    for (Index beam = 0; beam < std::ssize(suspects); ++beam) {
      for (const ImpulseSuspect& holder : suspects[beam]) {
        const auto [spectra, channels] = holder.box.region();
        for (auto middle = std::ranges::lower_bound(middles, spectra.begin, {}, &Middle::spectrum);
             middle != middles.end() && middle->spectrum < spectra.end; ++middle) {
          if (channels.contains(middle->channel)) visit(*middle, beam, holder.snr);
        }
      }
    }
  };
  for_each_holder([](Middle& middle, Index beam, float snr) {
    if (snr <= middle.strongest_snr) return;
    middle.strongest_beam = beam;
    middle.strongest_snr = snr;
  });
  // A bright source shows in the sidelobes of other beams, so a beam counts only if it is brighter than that.
  for_each_holder([&](Middle& middle, Index beam, float snr) {
    if (snr < static_cast<float>(kNearSidelobe) * middle.strongest_snr || beam == middle.last_witness ||
        beam == field.incoherent || beam == middle.strongest_beam ||
        field.neighbours(beam, middle.strongest_beam))
      return;
    middle.last_witness = beam;
    middle.suspect->sure = ++middle.witnesses > field.max_beams;
  });
}

}  // namespace beamsift
