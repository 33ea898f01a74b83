#pragma once

#include <utility>
// Boost 1.74's Asio needs <utility> first.

#include <atomic>
#include <boost/asio/io_context.hpp>
#include <boost/asio/steady_timer.hpp>
#include <chrono>
#include <string>

namespace beamsift::app {

// What the daemon tells systemd. Without a notify socket it does nothing. Any thread may call it.
class Supervisor {
 public:
  // The watchdog is fed from `events`.
  explicit Supervisor(boost::asio::io_context& events);

  static void ready();
  static void status(const std::string& text);
  static void stopping();
  // The watchdog is fed only if this has been called since it was last fed, so a hang starves it.
  void progressed() { progressed_ = true; }

 private:
  void await_feeding();

  boost::asio::steady_timer timer_;
  std::chrono::microseconds period_{};
  std::atomic<bool> progressed_ = false;
};

}  // namespace beamsift::app
