#pragma once

// The listening socket of a TCP input or of the HTTP server.

#include <functional>
#include <optional>

#include "io/net/asio.hpp"

namespace beamsift::io {

// Accepts TCP connections on one address, and passes each to a handler. All calls, and the handler, are on
// the thread that runs `events`.
class Listener {
 public:
  using Handler = std::function<void(asio::ip::tcp::socket, const asio::ip::tcp::endpoint& peer)>;

  // Listens at once. Throws std::runtime_error, naming the address, if it cannot.
  Listener(asio::io_context& events, const Address& address, Handler accepted);

  // HOST:PORT, with the port that the system chose if port 0 was asked for.
  std::string address() const { return text_of(acceptor_.local_endpoint()); }
  // Why the last connection could not be accepted; empty once the listener tries again.
  const std::optional<std::string>& fault() const { return fault_; }
  // Accepts no more. Connections that were accepted stay open.
  void close();

 private:
  void accept();

  asio::ip::tcp::acceptor acceptor_;
  asio::steady_timer pause_;
  asio::ip::tcp::endpoint peer_;
  Handler accepted_;
  std::optional<std::string> fault_;
};

}  // namespace beamsift::io
