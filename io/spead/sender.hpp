#pragma once

#include "io/input_settings.hpp"
#include "io/net/replay.hpp"

namespace beamsift::io {

// A layout for these beams as they are. It is MeerKAT's in all that their header leaves open.
SpeadLayout layout_for(const Header& header, Index beams);

// Sends the beams as heaps, evenly spread in time, and then a stop. They are mirrored, or offset to the other
// sign, where the layout needs that. Throws InputError, naming the difference, if they do not fit it, or if
// the address cannot be reached.
void send_spead(Replay& replay, const SpeadLayout& layout, const Address& address,
                const std::string& interface);

}  // namespace beamsift::io
