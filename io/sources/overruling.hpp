#pragma once

// What to do about a header that may be wrong.

#include <array>
#include <string>
#include <vector>

#include "pipeline/core/settings.hpp"

namespace beamsift {

// The values of the settings on reading, each in the order of its enumeration.
inline constexpr std::array kIntensityNames{"auto", "first", "sum"};
inline constexpr std::array kBitOrderNames{"auto", "lowest_first", "highest_first"};
inline constexpr std::array kProductOrderNames{"auto", "TPF", "TFP"};
inline constexpr std::array kSidebandNames{"auto", "upper", "lower"};

// A number that users may overrule. It has that name under `header` in the configuration and the logs, and
// with dashes as a flag.
struct HeaderKey {
  const char* name;
  std::optional<double> HeaderSettings::*member;
  double low;
  double high;
  const char* help;
};
inline constexpr std::array kHeaderKeys{
    HeaderKey{"fch1_mhz", &HeaderSettings::first_channel_mhz, 0, 1e7, "The centre of the first channel"},
    HeaderKey{"foff_mhz", &HeaderSettings::channel_step_mhz, -1e5, 1e5,
              "The step between channels; negative descends"},
    HeaderKey{"tsamp_s", &HeaderSettings::spectrum_s, 1e-9, 1e6, "The length of a spectrum"},
    HeaderKey{"start_mjd", &HeaderSettings::start_mjd, 0, 1e6, "The start of the first spectrum"},
    HeaderKey{"ra_deg", &HeaderSettings::ra_deg, 0, 360, "Right ascension, J2000"},
    HeaderKey{"dec_deg", &HeaderSettings::dec_deg, -90, 90, "Declination, J2000"},
    HeaderKey{"refdm", &HeaderSettings::reference_dm, 0, 1e6,
              "The DM whose delays between channels were removed"}};

// Replaces each value that `settings` has, and lists what was there in `header.overruled`. NaN stands for a
// value that the input lacks. The sideband is set after the channel step, and keeps the band's edges; a first
// channel is set last.
void overrule(Header& header, const HeaderSettings& settings);

// Removes a position that is not on the sky, and returns a caution if it did.
std::string drop_impossible_position(Header& header);

// What a user should know about a header that can be searched as it is.
std::vector<std::string> cautions_about(const Header& header);

}  // namespace beamsift
