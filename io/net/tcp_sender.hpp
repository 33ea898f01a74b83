#pragma once

#include "io/net/address.hpp"
#include "io/net/replay.hpp"

namespace beamsift::io {

// Sends each beam as a SIGPROC stream on a connection of its own, and waits for the receiver to close them.
// Throws InputError with what the receiver said, or with why it could not be reached.
void send_tcp(Replay& replay, const Address& address);

}  // namespace beamsift::io
