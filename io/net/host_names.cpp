#include "io/net/host_names.hpp"

#include <netdb.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "io/net/address.hpp"

namespace beamsift::io {
namespace {

// In lower case, without its port, brackets or final dot.
std::string bare_name(std::string_view host) {
  const std::optional<Address> with_port = Address::parse(host);
  std::string name = with_port ? with_port->host : std::string(host);
  if (name.starts_with('[') && name.ends_with(']')) name = name.substr(1, name.size() - 2);
  if (name.ends_with('.')) name.pop_back();
  std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return name;
}

// As `hostname`, `hostname --short` and `hostname --fqdn` print them.
std::vector<std::string> machine_names() {
  std::array<char, NI_MAXHOST> text{};
  if (gethostname(text.data(), text.size() - 1) != 0) return {};
  const std::string name = text.data();
  std::vector<std::string> names{name, name.substr(0, name.find('.'))};
  const addrinfo wanted{.ai_flags = AI_CANONNAME};
  if (addrinfo* found = nullptr; getaddrinfo(name.c_str(), nullptr, &wanted, &found) == 0) {
    if (found->ai_canonname != nullptr) names.emplace_back(found->ai_canonname);
    freeaddrinfo(found);
  }
  return names;
}

}  // namespace

HostNames::HostNames(const std::vector<std::string>& given) : names_{"localhost"} {
  for (const std::string& name : given) names_.insert(bare_name(name));
  for (const std::string& name : machine_names()) names_.insert(bare_name(name));
}

bool HostNames::include(std::string_view host) const {
  const std::string name = bare_name(host);
  return name.empty() || names_.contains(name) || name.ends_with(".localhost") || Subnet::parse(name);
}

}  // namespace beamsift::io
