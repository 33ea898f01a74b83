#include "app/service/supervisor.hpp"

#include <systemd/sd-daemon.h>

#include "app/commands/terminal.hpp"

namespace beamsift::app {

Supervisor::Supervisor(io::asio::io_context& events, std::function<Instant()> last_well)
    : timer_(events), last_well_(std::move(last_well)) {
  std::uint64_t limit_us = 0;
  if (sd_watchdog_enabled(0, &limit_us) <= 0) return;
  // So a step may take three quarters of the limit.
  period_ = std::chrono::microseconds(limit_us / 4);
  await_feeding();
}

void Supervisor::await_feeding() {
  timer_.expires_after(period_);
  timer_.async_wait([this](const io::ErrorCode& error) {
    if (error) return;
    if (last_well_() > fed_) {
      fed_ = time_now();
      sd_notify(0, "WATCHDOG=1");
    }
    await_feeding();
  });
}

void Supervisor::ready() { sd_notify(0, "READY=1"); }

// A line break in a file's name would start another assignment.
void Supervisor::status(const std::string& text) { sd_notify(0, ("STATUS=" + printable(text)).c_str()); }

void Supervisor::stopping() { sd_notify(0, "STOPPING=1"); }

}  // namespace beamsift::app
