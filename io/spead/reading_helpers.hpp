#pragma once

// Threads that help to read the sockets of a SPEAD input while one thread cannot keep up, and otherwise
// sleep.

#include <condition_variable>
#include <deque>
#include <functional>
#include <thread>

#include "io/spead/udp_socket.hpp"

namespace beamsift::io {

class ReadingHelpers {
 public:
  // read(helper, socket) reads one batch, returns whether the socket may have more, and must not throw.
  // Helpers count from 1. The destructor waits for the calls that are under way.
  ReadingHelpers(Index count, std::function<bool(Index, UdpSocket&)> read);

  // Has one more helper read the socket, in turn with the others that need help, until it has no more.
  void call_to(UdpSocket& socket);

 private:
  void help(Index helper, const std::stop_token& stop);

  Index count_;
  std::function<bool(Index, UdpSocket&)> read_;
  std::mutex mutex_;
  std::condition_variable_any called_;
  std::deque<UdpSocket*> calls_;       // at most `count_` for each socket
  std::vector<std::jthread> threads_;  // last, so that they are joined before the rest is destroyed
};

}  // namespace beamsift::io
