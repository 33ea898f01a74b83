#include "io/net/listener.hpp"

#include <spdlog/spdlog.h>

namespace beamsift::io {

Listener::Listener(asio::io_context& events, const Address& address, Handler accepted) try
    : acceptor_(events, resolve<asio::ip::tcp>(events, address)),
      pause_(events),
      accepted_(std::move(accepted)) {
  accept();
} catch (const boost::system::system_error& error) {
  throw std::runtime_error(
      fmt::format("{}: cannot listen there: {}", address.text(), error.code().message()));
}

void Listener::close() {
  acceptor_.close();
  pause_.cancel();
}

void Listener::accept() {
  acceptor_.async_accept(peer_, [this](const ErrorCode& error, asio::ip::tcp::socket socket) {
    if (!acceptor_.is_open()) return;
    if (!error) {
      accepted_(std::move(socket), peer_);
      return accept();
    }
    // The cause is something like too many open files, which trying again at once would not mend. The length
    // of the pause is a judgement.
    fault_ = "cannot accept a connection: " + error.message();
    spdlog::warn("{}: {}", address(), *fault_);
    constexpr std::chrono::seconds kRetryPause(1);
    pause_.expires_after(kRetryPause);
    pause_.async_wait([this](const ErrorCode&) {
      fault_.reset();
      if (acceptor_.is_open()) accept();
    });
  });
}

}  // namespace beamsift::io
