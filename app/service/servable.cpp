#include "app/service/servable.hpp"

#include "io/net/asio.hpp"
// That brings in what Asio needs first.

#include <fmt/core.h>

#include "config/products.hpp"
#include "pipeline/core/errors.hpp"

namespace beamsift::app {
namespace {

namespace fs = std::filesystem;

// The subfolders of the output folder that beamsift writes to.
constexpr std::array kProductFolders{"cutouts", "exports", "plots", "voevents"};

// The ports of one protocol that the daemon will bind.
class PortClaims {
 public:
  // `owner` is any number that tells one input from another.
  void claim(const Address& address, Index owner) {
    if (address.port == 0) return;
    const Claim fresh{address, host_of(address), owner};
    for (const Claim& earlier : claims_) {
      if (!clash(earlier, fresh)) continue;
      throw UsageError(fmt::format("{} and {} are one port; give each input, and http, a port of its own",
                                   earlier.address.text(), address.text()));
    }
    claims_.push_back(fresh);
  }

 private:
  struct Claim {
    Address address;
    std::optional<io::asio::ip::address> host;
    Index owner;
  };

  // Empty if the name is unknown now. That may pass, and opening the port will report it.
  std::optional<io::asio::ip::address> host_of(const Address& address) try {
    return io::resolve<io::asio::ip::tcp>(events_, address).address();
  } catch (const boost::system::system_error&) {
    return std::nullopt;
  }

  // 0.0.0.0 takes the port on every IPv4 address, and :: on those of both families.
  static bool covers(const io::asio::ip::address& wide, const io::asio::ip::address& other) {
    return wide.is_unspecified() && (wide.is_v6() || other.is_v4());
  }

  static bool clash(const Claim& a, const Claim& b) {
    if (a.address.port != b.address.port) return false;
    if (!a.host || !b.host) return a.address.host == b.address.host;
    // Two inputs may take different beams from one multicast group.
    if (*a.host == *b.host) return !a.host->is_multicast() || a.owner == b.owner;
    return covers(*a.host, *b.host) || covers(*b.host, *a.host);
  }

  io::asio::io_context events_;
  std::vector<Claim> claims_;
};

// With its links followed, as far as it exists and can be read.
fs::path real_place(const fs::path& path) {
  std::error_code error;
  const fs::path real = fs::weakly_canonical(fs::absolute(path), error);
  return error ? fs::absolute(path).lexically_normal() : real;
}

// The folder may be missing, but not because a file is in its place or in that of a parent.
void require_folder(const fs::path& folder, const char* use) {
  for (fs::path place = folder; place.has_relative_path(); place = place.parent_path()) {
    std::error_code unknown;
    const fs::file_status status = fs::status(place, unknown);
    if (fs::exists(status) && !fs::is_directory(status))
      throw UsageError(
          fmt::format("{}: cannot {}: {} is not a folder", folder.string(), use, place.string()));
  }
}

void require_watchable(const fs::path& folder, const fs::path& output) {
  require_folder(folder, "watch it");
  for (const char* name : kProductFolders) {
    const fs::path way = real_place(folder).lexically_relative(real_place(output / name));
    if (*way.begin() == "..") continue;
    throw UsageError(
        fmt::format("{}: cannot watch it: beamsift writes its own {} there", folder.string(), name));
  }
}

}  // namespace

void require_servable(const config::Config& config) {
  config::require_passable_filters(config);
  if (config.inputs.empty()) {
    throw UsageError(
        "the configuration has no inputs; add 'inputs: [{watch: FOLDER}]', or show a finished folder with "
        "'beamsift view DIR'");
  }
  require_folder(config.output, "keep the logs there");
  PortClaims tcp;
  PortClaims udp;
  Index number = 0;
  if (config.http) tcp.claim(*config.http, number);
  for (const InputSettings& input : config.inputs) {
    ++number;
    if (const auto* watch = std::get_if<WatchSettings>(&input))
      require_watchable(watch->directory, config.output);
    if (const auto* pipe = std::get_if<PipeSettings>(&input); pipe != nullptr && pipe->listen)
      tcp.claim(*pipe->listen, number);
    if (const auto* spead = std::get_if<SpeadSettings>(&input)) {
      for (const Address& address : spead->listen) udp.claim(address, number);
    }
  }
}

}  // namespace beamsift::app
