#include "app/commands/terminal.hpp"

#include <fcntl.h>
#include <spdlog/sinks/base_sink.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <mutex>
#include <system_error>

namespace beamsift::app {
namespace {

std::mutex terminal_mutex;
std::string status_line;  // the progress bar on the terminal's last line, or empty if none is shown
std::atomic<bool> lost_output = false;

// Returns to the start of the line, and erases it.
constexpr const char* kEraseLine = "\r\033[K";

void set_status_line(std::string text) {
  const std::lock_guard lock(terminal_mutex);
  if (text == status_line) return;
  if (!status_line.empty()) std::fputs(kEraseLine, stderr);
  status_line = std::move(text);
  std::fputs(status_line.c_str(), stderr);
}

// Writes text above the status line, and returns whether all of it was written.
bool write_above_status(std::FILE* stream, std::string_view text) {
  const std::lock_guard lock(terminal_mutex);
  if (!status_line.empty()) std::fputs(kEraseLine, stderr);
  const bool written =
      std::fwrite(text.data(), 1, text.size(), stream) == text.size() && std::fflush(stream) == 0;
  std::fputs(status_line.c_str(), stderr);
  return written;
}

class StderrSink final : public spdlog::sinks::base_sink<std::mutex> {
  void sink_it_(const spdlog::details::log_msg& message) override {
    const spdlog::string_view_t level = spdlog::level::to_string_view(message.level);
    write_above_status(
        stderr, fmt::format("{}: {}\n", level, printable({message.payload.data(), message.payload.size()})));
  }
  void flush_() override {}
};

// A new file takes the lowest free descriptor. If that were 1 or 2, messages would be written into a log.
void fill_closed_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0 && open("/dev/null", O_RDWR) != stream)
      throw std::system_error(errno, std::generic_category(), "/dev/null");
  }
}

}  // namespace

void start_logging() {
  fill_closed_streams();
  // A write to a closed pipe, or past the limit on file size, then fails with a message, and does not kill
  // the process.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  spdlog::set_default_logger(std::make_shared<spdlog::logger>("beamsift", std::make_shared<StderrSink>()));
}

void print(std::string_view text) {
  if (write_above_status(stdout, text) || errno == EPIPE || lost_output.exchange(true)) return;
  spdlog::error("standard output: {}", std::generic_category().message(errno));
}

bool printing_failed() { return lost_output; }

ProgressBar::ProgressBar(std::string_view label)
    : label_(printable(label)), visible_(isatty(STDERR_FILENO) == 1) {}

ProgressBar::~ProgressBar() { set_status_line({}); }

void ProgressBar::show(double share) const {
  constexpr int kWidth = 30;
  if (!visible_) return;
  set_status_line(fmt::format("[{:<{}}] {:3.0f}% {:.40}", std::string(std::lround(share * kWidth), '#'),
                              kWidth, 100 * share, label_));
}

}  // namespace beamsift::app
