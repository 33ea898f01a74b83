#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace beamsift::io {

// The names by which an HTTP server may be asked for.
//
// Any web site can point a name of its own at this machine ("DNS rebinding"). An operator's browser then lets
// that site's scripts read our answers, even on loopback. Such a request carries the site's name as its Host.
class HostNames {
 public:
  // Those given, in any case and with or without a port; and this machine's own, and localhost.
  explicit HostNames(const std::vector<std::string>& given);

  // For the value of a Host header. An IP address is no site's name, so it passes; and so does none at all,
  // which no browser sends.
  bool include(std::string_view host) const;

 private:
  std::set<std::string> names_;
};

}  // namespace beamsift::io
