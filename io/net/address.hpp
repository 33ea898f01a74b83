#pragma once

// Network addresses as the configuration gives them. This header does not need Asio.

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace beamsift {

// A host name or an IP address, and a port.
struct Address {
  std::string host;
  int port = 0;

  // Reads HOST:PORT, with an IPv6 host in brackets. Empty if the text is anything else. No name is looked up.
  static std::optional<Address> parse(std::string_view text);
  // The form that parse() reads.
  std::string text() const;
};

// An IPv6 address, or an IPv4 address in its IPv6 form ::ffff:a.b.c.d, in network byte order.
using HostBytes = std::array<std::uint8_t, 16>;

// The hosts whose first `bits` bits, of 128, are those of `prefix`.
struct Subnet {
  HostBytes prefix{};
  int bits = 0;

  // Reads ADDRESS or ADDRESS/BITS, in IPv4 or IPv6. Empty if the text is anything else.
  static std::optional<Subnet> parse(std::string_view text);
  bool contains(const HostBytes& host) const;
};

// Whether the host is in one of the subnets. An empty list allows every host.
bool allows(const std::vector<Subnet>& subnets, const HostBytes& host);

}  // namespace beamsift
