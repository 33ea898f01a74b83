#pragma once

// Where telescopes stand, and how wide their beams are. docs/sky.md lists the sites.

#include "pipeline/core/settings.hpp"

namespace beamsift {

// Returns the site of that name, in any case. Throws UsageError, which lists the names, if there is none.
Site site_named(const std::string& name);

// What users may give as a place on the WGS 84 ellipsoid. Longitude is positive to the east.
constexpr Bounds kLatitudeBounds{-90, 90};
constexpr Bounds kLongitudeBounds{-360, 360};
constexpr Bounds kHeightBounds{-500, 1e4};
Site site_at(double latitude_deg, double longitude_deg, double height_m);

// The site that the user gave, or else the one that the header gives by its place, name or number.
std::optional<Site> site_of(const Header& header, const SearchSettings& settings);

// A beam's width at half power at that frequency: as the user gave it, or else that of the site's dish.
double beam_width_deg(const Header& header, const SearchSettings& settings, double mhz);

// The position, unless it is not known. Writers that know none put 0, 0, so that counts as not known too.
std::optional<SkyPosition> known_position(double ra_deg, double dec_deg);
double degrees_apart(SkyPosition a, SkyPosition b);

}  // namespace beamsift
