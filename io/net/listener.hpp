#pragma once

#include <functional>
#include <optional>

#include "io/net/asio.hpp"

namespace beamsift::io {

// Accepts TCP connections on one address.
class Listener {
 public:
  using Handler = std::function<void(asio::ip::tcp::socket, const asio::ip::tcp::endpoint& peer)>;

  // Throws std::runtime_error, naming the address, if it cannot be had.
  Listener(asio::io_context& events, const Address& address, Handler accepted);

  // With the port that the system chose, if that was 0.
  std::string address() const { return text_of(acceptor_.local_endpoint()); }
  // Why it cannot accept connections, while it cannot.
  const std::optional<std::string>& fault() const { return fault_; }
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
