#include "io/sky/annotation.hpp"

#include <tuple>
#include <utility>

#include "io/sky/barycentre.hpp"
#include "io/sky/catalogue.hpp"
#include "io/sky/sites.hpp"
#include "pipeline/drift/fields.hpp"

namespace beamsift {
namespace {

constexpr double kSummedPolarisations = 2;
constexpr double kJanskyWatts = 1e-26;  // W / m^2 / Hz

// The ephemeris takes 0.1 ms, and the thousands of tones of one window share their time. So the last is kept.
const std::optional<Observer>& observer_at(const Geocentric& place, double start_mjd, double after_s) {
  thread_local std::tuple<Geocentric, double, double> last;
  thread_local std::optional<Observer> observer;
  if (const std::tuple asked(place, start_mjd, after_s); std::exchange(last, asked) != asked)
    observer = Observer::at(place, start_mjd, after_s);
  return observer;
}

// `delay_s` is how much earlier the signal would have come at infinite frequency. The DM was fitted at the
// telescope's own frequencies, so those give that delay.
void refer_to_barycentre(Candidate& candidate, const Header& header, const SearchSettings& settings,
                         double delay_s) {
  if (header.barycentric) {
    candidate.mjd_barycentric = candidate.mjd - delay_s / kDaySeconds;
    candidate.frequency_barycentric_mhz = candidate.frequency_mhz;
    return;
  }
  const std::optional<SkyPosition> position = known_position(candidate.ra_deg, candidate.dec_deg);
  const std::optional<Site> site = position ? site_of(header, settings) : std::nullopt;
  if (!site) return;
  const std::optional<Observer>& observer =
      observer_at(site->place, header.start_mjd, candidate.time_s - delay_s);
  if (!observer) return;
  candidate.mjd_barycentric = observer->barycentric_mjd(*position);
  // The telescope's speed changes while a pulse crosses the band, so its frequency needs the time of arrival.
  if (const auto& arrived = observer_at(site->place, header.start_mjd, candidate.time_s))
    candidate.frequency_barycentric_mhz = arrived->barycentric_mhz(*position, candidate.frequency_mhz);
}

}  // namespace

double pulse_fluence_jy_ms(double snr, double sefd_jy, double width_s, double band_mhz) {
  return 1e3 * snr * sefd_jy * std::sqrt(width_s / (kSummedPolarisations * 1e6 * band_mhz));
}

double tone_flux_w_m2(double snr, double sefd_jy, double width_hz, double duration_s) {
  return kJanskyWatts * snr * sefd_jy * std::sqrt(width_hz / (kSummedPolarisations * duration_s));
}

double dm_tolerance(const PulseValues& pulse) {
  // The bursts of one repeater have their highest S/N at DMs that differ by a few per cent, since their parts
  // drift. At low DM, catalogues round, and one unit allows for that. The fit's own error comes on top.
  constexpr double kDriftShare = 0.02;
  constexpr double kLeastDm = 1;
  constexpr double kSigmas = 3;
  // Release 0.1 logged no error. It is then taken as the DM that smears the pulse by a quarter of its width,
  // which is about that of a pulse at the threshold.
  const double error =
      !std::isnan(pulse.dm_error)
          ? pulse.dm_error
          : pulse.width_s / 4 /
                dispersion_delay_s(kDispersionConstant, 1, pulse.band_low_mhz, pulse.band_high_mhz);
  return std::max(kLeastDm, kDriftShare * pulse.dm) + (std::isfinite(error) ? kSigmas * std::abs(error) : 0);
}

// A source is sought out to a whole beam width from the beam's centre, where the gain is a sixteenth.
std::string known_source(const Candidate& candidate, const Catalogue& catalogue, const Header& header,
                         const SearchSettings& settings) {
  const auto* pulse = std::any_cast<PulseValues>(&candidate.values);
  const std::optional<SkyPosition> position = known_position(candidate.ra_deg, candidate.dec_deg);
  if (pulse == nullptr || !position || candidate.injection || candidate.verdict == Verdict::injection)
    return {};
  return catalogue.match(*position, beam_width_deg(header, settings, pulse->band_low_mhz), pulse->dm,
                         dm_tolerance(*pulse));
}

void annotate(Candidate& candidate, const Header& header, const SearchSettings& settings) {
  const Annotations& given = settings.annotations;
  const double sefd_jy = given.sefd_jy.value_or(NAN);
  // Samples that were not measured raise the noise as a narrower band or a shorter time would.
  const double share = candidate.valid_fraction > 0 ? candidate.valid_fraction : NAN;
  double delay_s = 0;
  if (auto* pulse = std::any_cast<PulseValues>(&candidate.values)) {
    delay_s = dispersion_delay_s(settings.of<PulseSettings>().dispersion_constant, pulse->dm,
                                 candidate.frequency_mhz, INFINITY);
    pulse->fluence_jy_ms =
        pulse_fluence_jy_ms(candidate.snr, sefd_jy, pulse->width_s, share * pulse->band_mhz());
  } else if (auto* tone = std::any_cast<ToneValues>(&candidate.values)) {
    tone->flux_w_m2 = tone_flux_w_m2(candidate.snr, sefd_jy, tone->width_hz, share * tone->duration_s);
  }
  refer_to_barycentre(candidate, header, settings, delay_s);
  if (given.catalogue) candidate.known = known_source(candidate, *given.catalogue, header, settings);
}

}  // namespace beamsift
