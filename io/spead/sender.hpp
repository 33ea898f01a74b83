#pragma once

// Sends recorded beams as a SPEAD stream, as a beamformer would. This is `beamsift send --to spead://...`.

#include "io/input_settings.hpp"
#include "io/net/replay.hpp"

namespace beamsift::io {

// A layout that carries `beams` beams with this header. Whatever the header does not decide is as at MeerKAT.
SpeadLayout layout_for(const Header& header, Index beams);

// Sends the beams as heaps, evenly spread in time, and then a stop. Where the layout needs it, the order of
// channels is reversed, and integers are offset to the other sign. `interface` is the local address for
// multicast, and may be empty. Throws InputError, naming the cause, if the beams do not fit the layout or the
// address cannot be reached.
void send_spead(Replay& replay, const SpeadLayout& layout, const Address& address,
                const std::string& interface);

}  // namespace beamsift::io
