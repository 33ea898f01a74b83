#pragma once

#include "io/logs/logged_observation.hpp"
#include "io/products/product_settings.hpp"

namespace beamsift::io {

std::filesystem::path voevent_path(const std::filesystem::path& directory, const std::string& id);

// Writes a pulse there, as VOEvent 2.0 in the form that FRB alerts use.
void write_voevent(const std::filesystem::path& directory, const VoEventSettings& settings,
                   const LoggedObservation& observation, const Candidate& line);

}  // namespace beamsift::io
