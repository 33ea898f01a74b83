#include "io/sky/barycentre.hpp"

#include <erfa.h>
#include <erfam.h>

#include <numeric>

namespace beamsift {
namespace {

constexpr Bounds kDatableMjds{41317, 88068};
// The Earth's mass times G, over c squared, in metres.
constexpr double kEarthGravityM = 4.435028e-3;

double along(const std::array<double, 3>& vector, SkyPosition direction) {
  std::array<double, 3> unit{};
  eraS2c(direction.ra_deg * ERFA_DD2R, direction.dec_deg * ERFA_DD2R, unit.data());
  return std::inner_product(vector.begin(), vector.end(), unit.begin(), 0.0);
}

}  // namespace

// UT1 is taken for UTC, and the pole for fixed, since the true values would need tables that go out of date.
std::optional<Observer> Observer::at(const Geocentric& place, double start_mjd, double after_s) {
  if (!kDatableMjds.hold(start_mjd) || !kDatableMjds.hold(start_mjd + after_s / kDaySeconds))
    return std::nullopt;
  Observer observer;
  observer.day_ = std::floor(start_mjd);
  const double julian_day = ERFA_DJM0 + observer.day_;
  const double utc_s = (start_mjd - observer.day_) * kDaySeconds + after_s;
  int year = 0;
  int month = 0;
  int day = 0;
  double fraction = 0;
  double leap_s = 0;
  eraJd2cal(julian_day, 0, &year, &month, &day, &fraction);
  eraDat(year, month, day, 0, &leap_s);
  const double tt_s = utc_s + leap_s + ERFA_TTMTAI;
  const double ut = utc_s / kDaySeconds;
  const auto [x, y, z] = place;
  observer.tdb_s_ = tt_s + eraDtdb(julian_day, tt_s / kDaySeconds, ut - std::floor(ut), std::atan2(y, x),
                                   std::hypot(x, y) / 1e3, z / 1e3);

  // The site turns about the pole of date, and is then referred to the celestial axes. In m and m/s.
  constexpr double kRadiansPerS = 1.00273781191135448 * ERFA_D2PI / kDaySeconds;
  const double angle = eraEra00(julian_day, ut);
  const double turned_x = x * std::cos(angle) - y * std::sin(angle);
  const double turned_y = x * std::sin(angle) + y * std::cos(angle);
  double of_date[2][3] = {{turned_x, turned_y, z}, {-kRadiansPerS * turned_y, kRadiansPerS * turned_x, 0}};
  double to_date[3][3];
  double site[2][3];
  eraC2i00b(julian_day, tt_s / kDaySeconds, to_date);
  eraTrxpv(to_date, of_date, site);

  // In au and au a day.
  double from_sun[2][3];
  double earth[2][3];
  eraEpv00(julian_day, observer.tdb_s_ / kDaySeconds, from_sun, earth);
  double beta_squared = 0;
  for (int i = 0; i < 3; ++i) {
    observer.position_s_[i] = (earth[0][i] * ERFA_DAU + site[0][i]) / ERFA_CMPS;
    observer.beta_[i] = (earth[1][i] * ERFA_DAU / kDaySeconds + site[1][i]) / ERFA_CMPS;
    beta_squared += observer.beta_[i] * observer.beta_[i];
  }
  // At 1 GHz the Sun's potential is 9.9 Hz, and the Earth's 0.7 Hz. Jupiter's is 0.002 Hz, and is left out.
  const double potential = ERFA_SRS / 2 / eraPm(from_sun[0]) + kEarthGravityM / std::hypot(x, y, z);
  observer.clock_rate_ = std::sqrt(1 - beta_squared) * (1 - potential);
  return observer;
}

double Observer::barycentric_mjd(SkyPosition direction) const {
  return day_ + (tdb_s_ + along(position_s_, direction)) / kDaySeconds;
}

double Observer::barycentric_mhz(SkyPosition direction, double mhz) const {
  return mhz * clock_rate_ / (1 + along(beta_, direction));
}

}  // namespace beamsift
