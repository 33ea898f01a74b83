#pragma once

// What to do about a header that may be wrong.

#include <string>
#include <vector>

#include "pipeline/core/settings.hpp"

namespace beamsift {

// Replaces each value that `settings` has, and lists what was there in `header.overruled`. NaN stands for a
// value that the input lacks. The sideband is set after the channel step, and keeps the band's edges; a first
// channel is set last.
void overrule(Header& header, const HeaderSettings& settings);

// Removes a position that is not on the sky, and returns a caution if it did.
std::string drop_impossible_position(Header& header);

// What a user should know about a header that can be searched as it is.
std::vector<std::string> cautions_about(const Header& header);

}  // namespace beamsift
