#pragma once

#include <functional>
#include <string>

#include "io/net/asio.hpp"
#include "pipeline/core/stream.hpp"

namespace beamsift::app {

// What the daemon tells systemd. Without a notify socket it does nothing.
class Supervisor {
 public:
  // The watchdog is fed from `events`, but only if all has been well since it was last fed. So a hang starves
  // it.
  Supervisor(io::asio::io_context& events, std::function<Instant()> last_well);

  // Any thread may call these.
  static void ready();
  static void status(const std::string& text);
  static void stopping();

 private:
  void await_feeding();

  io::asio::steady_timer timer_;
  std::function<Instant()> last_well_;
  std::chrono::microseconds period_{};
  Instant fed_;
};

}  // namespace beamsift::app
