#include "io/spead/reading_helpers.hpp"

namespace beamsift::io {

ReadingHelpers::ReadingHelpers(Index count, std::function<bool(Index, UdpSocket&)> read)
    : count_(count), read_(std::move(read)) {
  for (Index helper = 1; helper <= count; ++helper)
    threads_.emplace_back([this, helper](const std::stop_token& stop) { help(helper, stop); });
}

void ReadingHelpers::call_to(UdpSocket& socket) {
  const std::lock_guard lock(mutex_);
  if (std::ranges::count(calls_, &socket) >= count_) return;
  calls_.push_back(&socket);
  called_.notify_one();
}

void ReadingHelpers::help(Index helper, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (called_.wait(lock, stop, [&] { return !calls_.empty(); }) && !stop.stop_requested()) {
    UdpSocket* socket = calls_.front();
    calls_.pop_front();
    lock.unlock();
    const bool more = read_(helper, *socket);
    lock.lock();
    if (more && std::ranges::count(calls_, socket) < count_) calls_.push_back(socket);
  }
}

}  // namespace beamsift::io
