#include "io/sky/sites.hpp"

#include <erfa.h>
#include <erfam.h>
#include <fmt/format.h>
#include <strings.h>

#include "pipeline/core/errors.hpp"

namespace beamsift {
namespace {

struct ListedSite {
  const char* name;
  Index telescope_id;  // SIGPROC's; -1 where programs disagree on it
  Geocentric place;
  double dish_m;  // the part that the feed sees
};

// The places are those that the pulsar timing program PINT lists, except for the ATA's, which is the array's
// own reference point.
constexpr auto kListedSites = std::to_array<ListedSite>({
    {"arecibo", 1, {2390487.1, -5564731.4, 1994720.6}, 200},
    {"ata", 9, {-2523986.4, -4123497.4, 4147766.7}, 6.1},
    {"chime", 20, {-2059166.3, -3621303.0, 4814304.1}, 20},
    {"effelsberg", 8, {4033947.1, 486990.9, 4900431.1}, 100},
    {"fast", 21, {-1668557.0, 5506838.0, 2744934.0}, 300},
    {"gbt", 6, {882589.3, -4924872.4, 3943729.4}, 100},
    {"gmrt", 7, {1656342.3, 5797947.8, 2073243.2}, 45},
    {"jodrell", 5, {3822625.8, -154105.3, 5086486.3}, 76},
    {"meerkat", 64, {5109360.1, 2006852.6, -3238948.1}, 13.5},
    {"nancay", 3, {4324165.8, 165927.1, 4670132.8}, 35},
    {"parkes", 4, {-4554231.5, 2816759.1, -3454036.3}, 64},
    {"srt", 10, {4865182.8, 791922.7, 4035137.2}, 64},
    {"vla", -1, {-1601192.0, -5041981.4, 3554871.4}, 25},
    {"wsrt", -1, {3828445.7, 445223.6, 5064921.6}, 25},
});

template <class Test>
std::optional<Site> listed_site(const Test& test) {
  const auto found = std::ranges::find_if(kListedSites, test);
  return found == kListedSites.end() ? std::nullopt
                                     : std::optional(Site{found->name, found->place, found->dish_m});
}

std::optional<Site> site_called(const std::string& name) {
  return listed_site([&](const ListedSite& site) { return strcasecmp(site.name, name.c_str()) == 0; });
}

}  // namespace

Site site_named(const std::string& name) {
  if (const std::optional<Site> site = site_called(name)) return *site;
  std::vector<const char*> names(kListedSites.size());
  std::ranges::transform(kListedSites, names.begin(), &ListedSite::name);
  throw UsageError(fmt::format("'{}' is not one of {}; for another site, give its latitude and longitude",
                               name, fmt::join(names, ", ")));
}

Site site_at(double latitude_deg, double longitude_deg, double height_m) {
  Site site;
  eraGd2gc(ERFA_WGS84, longitude_deg * ERFA_DD2R, latitude_deg * ERFA_DD2R, height_m, site.place.data());
  return site;
}

std::optional<Site> site_of(const Header& header, const SearchSettings& settings) {
  // The Earth's surface is this far from its centre, in metres. Writers that know no place put zeros.
  constexpr Bounds kOnTheSurface{6.35e6, 6.39e6};
  if (settings.annotations.site) return settings.annotations.site;
  std::optional<Site> site = site_called(header.telescope);
  if (const auto& place = header.telescope_place;
      place && kOnTheSurface.hold(std::hypot((*place)[0], (*place)[1], (*place)[2])))
    return Site{site ? site->name : "", *place, site ? site->dish_m : 0};
  if (site || header.telescope_id.value_or(0) <= 0) return site;
  return listed_site([&](const ListedSite& one) { return one.telescope_id == header.telescope_id; });
}

double beam_width_deg(const Header& header, const SearchSettings& settings, double mhz) {
  // For a site whose dish is not known. It is the commonest size, and gives 0.6 degrees at 1.4 GHz.
  constexpr double kUsualDishM = 25;
  // A dish with the usual taper has a beam of this many wavelengths over its diameter.
  constexpr double kTaper = 1.2;
  if (settings.beams.width_deg) return *settings.beams.width_deg;
  const std::optional<Site> site = site_of(header, settings);
  const double dish_m = site && site->dish_m > 0 ? site->dish_m : kUsualDishM;
  return std::min(kTaper * ERFA_CMPS / (1e6 * std::abs(mhz)) / dish_m * ERFA_DR2D, 180.0);
}

std::optional<SkyPosition> known_position(double ra_deg, double dec_deg) {
  if (std::isnan(ra_deg + dec_deg) || (ra_deg == 0 && dec_deg == 0)) return std::nullopt;
  return SkyPosition{ra_deg, dec_deg};
}

double degrees_apart(SkyPosition a, SkyPosition b) {
  return ERFA_DR2D *
         eraSeps(a.ra_deg * ERFA_DD2R, a.dec_deg * ERFA_DD2R, b.ra_deg * ERFA_DD2R, b.dec_deg * ERFA_DD2R);
}

}  // namespace beamsift
