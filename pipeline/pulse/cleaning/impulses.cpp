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
  return {static_cast<double>(first + spectra.begin), static_cast<double>(spectra.size()), channels};
}

void keep_impulses(std::vector<ImpulseSuspect>& suspects, Index first, Recurrence& recent) {
  // A box recurs if it has had this many like it. Fewer could be the scintles or components of one burst. The
  // value is a judgement, not a measurement.
  constexpr Index kRecurrences = 4;
  std::ranges::sort(suspects, {}, &ImpulseSuspect::order);
  for (const ImpulseSuspect& suspect : suspects) recent.add(blip_of(suspect, first));
  std::erase_if(suspects, [&](const ImpulseSuspect& suspect) {
    return !suspect.sure && recent.count(blip_of(suspect, first), kRecurrences + 1) <= kRecurrences;
  });
}

}  // namespace beamsift
