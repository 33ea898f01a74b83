#include "io/net/address.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>
#include <charconv>

namespace beamsift {
namespace {

std::optional<int> whole_number(std::string_view text, int most) {
  int value = -1;
  const bool whole = std::from_chars(text.begin(), text.end(), value).ptr == text.end();
  return whole && value >= 0 && value <= most ? std::optional(value) : std::nullopt;
}

}  // namespace

std::optional<Address> Address::parse(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos) return std::nullopt;
  std::string_view host = text.substr(0, colon);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  const std::optional<int> port = whole_number(text.substr(colon + 1), 65535);
  if (!port || host.empty() || host.find_first_of(bracketed ? "/ " : ":/ ") != std::string_view::npos)
    return std::nullopt;
  return Address{std::string(host), *port};
}

std::string Address::text() const {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port)
                                             : fmt::format("[{}]:{}", host, port);
}

std::optional<Subnet> Subnet::parse(std::string_view text) {
  const std::size_t slash = text.find('/');
  const std::string host(text.substr(0, slash));
  const bool version_4 = host.find(':') == std::string::npos;
  const int width = version_4 ? 32 : 128;
  const std::optional<int> bits =
      slash == std::string_view::npos ? width : whole_number(text.substr(slash + 1), width);
  Subnet subnet;
  if (!bits || inet_pton(AF_INET6, (version_4 ? "::ffff:" + host : host).c_str(), subnet.prefix.data()) != 1)
    return std::nullopt;
  subnet.bits = 128 - width + *bits;
  return subnet;
}

bool Subnet::contains(const HostBytes& host) const {
  for (int byte = 0; 8 * byte < bits; ++byte) {
    if ((host[byte] ^ prefix[byte]) >> std::max(8 * byte + 8 - bits, 0) != 0) return false;
  }
  return true;
}

bool allows(const std::vector<Subnet>& subnets, const HostBytes& host) {
  return subnets.empty() ||
         std::ranges::any_of(subnets, [&](const Subnet& subnet) { return subnet.contains(host); });
}

}  // namespace beamsift
