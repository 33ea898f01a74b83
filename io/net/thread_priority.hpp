#pragma once

// A thread that reads UDP must run when packets come, however busy the search keeps the cores.

namespace beamsift::io {

// Asks Linux to run the calling thread, and those that it starts, ahead of ordinary threads. They get
// whatever of that the process is allowed, so this never fails. A real-time or idle policy is left as it is.
void hurry_this_thread();

}  // namespace beamsift::io
