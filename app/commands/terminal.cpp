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

// The last line of the terminal, which other output must step around.
class StatusLine {
 public:
  void set(std::string text) {
    const std::lock_guard lock(mutex_);
    if (text == text_) return;
    erase();
    text_ = std::move(text);
    std::fputs(text_.c_str(), stderr);
  }

  bool write(std::FILE* stream, std::string_view text) {
    const std::lock_guard lock(mutex_);
    erase();
    const bool written =
        std::fwrite(text.data(), 1, text.size(), stream) == text.size() && std::fflush(stream) == 0;
    std::fputs(text_.c_str(), stderr);
    return written;
  }

 private:
  void erase() const {
    if (!text_.empty()) std::fputs("\r\033[K", stderr);
  }

  std::mutex mutex_;
  std::string text_;
};

std::atomic<bool> lost_output = false;

StatusLine& status_line() {
  static StatusLine line;
  return line;
}

class StderrSink final : public spdlog::sinks::base_sink<std::mutex> {
  void sink_it_(const spdlog::details::log_msg& message) override {
    const spdlog::string_view_t level = spdlog::level::to_string_view(message.level);
    status_line().write(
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
  // So that a write that cannot be made is an error, with a message.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  spdlog::set_default_logger(std::make_shared<spdlog::logger>("beamsift", std::make_shared<StderrSink>()));
}

void print(std::string_view text) {
  if (status_line().write(stdout, text) || errno == EPIPE || lost_output.exchange(true)) return;
  spdlog::error("standard output: {}", std::generic_category().message(errno));
}

bool printing_failed() { return lost_output; }

ProgressBar::ProgressBar(std::string_view label)
    : label_(printable(label)), visible_(isatty(STDERR_FILENO) == 1) {}

ProgressBar::~ProgressBar() { status_line().set({}); }

void ProgressBar::show(double share) const {
  constexpr int kWidth = 30;
  if (!visible_) return;
  status_line().set(fmt::format("[{:<{}}] {:3.0f}% {:.40}", std::string(std::lround(share * kWidth), '#'),
                                kWidth, 100 * share, label_));
}

}  // namespace beamsift::app
