#pragma once

// Sends recorded beams to a TCP input. This is `beamsift send --to tcp://...`.

#include "io/net/address.hpp"
#include "io/net/replay.hpp"

namespace beamsift::io {

// Sends each beam as a SIGPROC stream of total intensity, on a connection of its own, and waits for the
// receiver to close the connections. Throws InputError with the receiver's error, or with why it could not be
// reached.
void send_tcp(Replay& replay, const Address& address);

}  // namespace beamsift::io
