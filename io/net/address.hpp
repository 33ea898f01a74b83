#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace beamsift {

struct Address {
  std::string host;
  int port = 0;

  // From HOST:PORT, with an IPv6 host in brackets.
  static std::optional<Address> parse(std::string_view text);
  std::string text() const;
};

// An IPv6 address, or an IPv4 one mapped into those.
using HostBytes = std::array<std::uint8_t, 16>;

struct Subnet {
  HostBytes prefix{};
  int bits = 0;

  // From ADDRESS or ADDRESS/BITS, of either family.
  static std::optional<Subnet> parse(std::string_view text);
  bool contains(const HostBytes& host) const;
};

// An empty list allows every host.
bool allows(const std::vector<Subnet>& subnets, const HostBytes& host);

}  // namespace beamsift
