#pragma once

// Boost.Asio, the library of sockets and event loops, with a few conversions. Include this before any other
// Asio header. It is slow to compile, so include it only where a socket, a timer or an event loop is needed.

#include <utility>
// Boost 1.74's Asio needs <utility> first.

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

#include "io/net/address.hpp"

namespace beamsift::io {

namespace asio = boost::asio;
using ErrorCode = boost::system::error_code;

inline HostBytes bytes_of(const asio::ip::address& host) {
  return (host.is_v4() ? make_address_v6(asio::ip::v4_mapped, host.to_v4()) : host.to_v6()).to_bytes();
}

// HOST:PORT.
template <class Endpoint>
std::string text_of(const Endpoint& endpoint) {
  return Address{endpoint.address().to_string(), endpoint.port()}.text();
}

// Looks the host up, which may block, and returns its first address. Throws boost::system::system_error.
template <class Protocol>
typename Protocol::endpoint resolve(asio::io_context& events, const Address& address) {
  using Resolver = typename Protocol::resolver;
  return *Resolver(events)
              .resolve(address.host, std::to_string(address.port), Resolver::numeric_service)
              .begin();
}

}  // namespace beamsift::io
