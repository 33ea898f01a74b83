#include "app/service/servable.hpp"

#include "io/net/asio.hpp"
// The header above must come before any other part of Asio.

#include <fmt/core.h>

#include "io/spead/heap_pool.hpp"
#include "library/prepared_search.hpp"
#include "pipeline/core/errors.hpp"

namespace beamsift::app {
namespace {

namespace fs = std::filesystem;

// The subfolders of the output folder that beamsift writes to.
constexpr std::array kProductFolders{"cutouts", "exports", "masks", "plots", "voevents"};

// A port that the daemon will bind.
struct PortClaim {
  Address address;
  Index owner;  // any number that tells one input from another
  // Empty if the host's name cannot be resolved. That may pass, and opening the port will report it.
  std::optional<io::asio::ip::address> host;
};

// 0.0.0.0 takes the port on every IPv4 address, and :: on the addresses of both families.
bool covers(const io::asio::ip::address& wide, const io::asio::ip::address& other) {
  return wide.is_unspecified() && (wide.is_v6() || other.is_v4());
}

bool clash(const PortClaim& a, const PortClaim& b) {
  if (a.address.port != b.address.port) return false;
  if (!a.host || !b.host) return a.address.host == b.address.host;
  // Two inputs may take different beams from one multicast group.
  if (*a.host == *b.host) return !a.host->is_multicast() || a.owner == b.owner;
  return covers(*a.host, *b.host) || covers(*b.host, *a.host);
}

// Adds a claim to those of one protocol, or throws UsageError if it clashes with one of them.
void claim_port(std::vector<PortClaim>& claims, PortClaim fresh) {
  if (fresh.address.port == 0) return;
  try {
    io::asio::io_context events;
    fresh.host = io::resolve<io::asio::ip::tcp>(events, fresh.address).address();
  } catch (const boost::system::system_error&) {
    fresh.host.reset();
  }
  for (const PortClaim& earlier : claims) {
    if (!clash(earlier, fresh)) continue;
    throw UsageError(fmt::format("{} and {} are one port; give each input, and http, a port of its own",
                                 earlier.address.text(), fresh.address.text()));
  }
  claims.push_back(fresh);
}

// The absolute path with its links followed, as far as the path exists and can be read.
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

// Describes the plan of one input, and takes the memory that the plan needs out of `room`.
std::vector<std::string> plan_spead(const SpeadSettings& input, const SearchSettings& search,
                                    BufferSettings& room, const BackendLimits& limits) try {
  const SpeadLayout& layout = input.layout;
  const Header header = layout.header(0, 0);
  const auto plan = plan_search(header, {layout.beams, search.beams}, search);
  const double held_bytes = io::HeapPool(input).bytes_for(lookahead(header, search, room));
  const MemoryBudget budget = memory_budget(limits, room);
  require_stream_room(held_bytes, budget.stream_bytes);
  const MemoryPlan memory = plan->plan_memory(limits, room, {Intake::Kind::stream, layout.heap});
  // A limit of 0 would mean auto.
  room.host_bytes = std::max<Index>(budget.host_bytes - memory.host_bytes, 1);
  room.device_bytes = std::max<Index>(budget.device_bytes - memory.device_bytes, 1);
  std::vector<std::string> lines = describe(*plan, memory);
  lines.push_back(fmt::format(
      "{} beam(s) with a spectrum every {:.6g} s, at {:.3g} Gb/s, held in {:.0f} MiB more", layout.beams,
      header.spectrum_s,
      8e-9 * static_cast<double>(layout.heaps_per_frame() * layout.heap_bytes()) / layout.heap_s(),
      std::ceil(held_bytes / kMebibyte)));
  return lines;
} catch (const InputError& error) {
  throw UsageError(fmt::format("spead://{}: {}", input.listen.front().text(), error.what()));
}

std::vector<std::vector<std::string>> plan_speads(const std::vector<InputSettings>& inputs,
                                                  const SearchSettings& search, BufferSettings room,
                                                  const BackendLimits& limits) {
  std::vector<std::vector<std::string>> all;
  for (const InputSettings& input : inputs) {
    const auto* spead = std::get_if<SpeadSettings>(&input);
    all.push_back(spead != nullptr ? plan_spead(*spead, search, room, limits) : std::vector<std::string>{});
  }
  return all;
}

}  // namespace

void require_servable(const config::Config& config) {
  config::require_passable_filters(config);
  if (config.inputs.empty()) {
    throw UsageError(
        "the configuration has no inputs; add 'inputs: [{watch: FOLDER}]', or show a finished folder with "
        "'beamsift view DIR'");
  }
  if (!config.search.part.whole())
    throw UsageError("search.part is for `beamsift search`; the daemon searches all that arrives");
  if (config.products.exports.contains("tim"))
    throw UsageError("the daemon does not write the export tim; `beamsift candidates DIR --format tim` does");
  require_folder(config.output, "keep the logs there");
  std::vector<PortClaim> tcp;
  std::vector<PortClaim> udp;
  Index number = 0;
  if (config.http) claim_port(tcp, {*config.http, number});
  for (const InputSettings& input : config.inputs) {
    ++number;
    if (const auto* watch = std::get_if<WatchSettings>(&input))
      require_watchable(watch->directory, config.output);
    if (const auto* pipe = std::get_if<PipeSettings>(&input); pipe != nullptr && pipe->listen)
      claim_port(tcp, {*pipe->listen, number});
    if (const auto* spead = std::get_if<SpeadSettings>(&input)) {
      for (const Address& address : spead->listen) claim_port(udp, {address, number});
    }
  }
}

std::vector<std::vector<std::string>> describe_spead_inputs(const std::vector<InputSettings>& inputs,
                                                            const SearchSettings& search,
                                                            const BufferSettings& buffer,
                                                            const BackendLimits& limits) try {
  return plan_speads(inputs, search, buffer, limits);
} catch (const UsageError& error) {
  // Planning again for a boundless card tells a shortage from a wrong setting, which throws UsageError again.
  constexpr Index kMoreThanAnyCardBytes = Index{1} << 42;
  if (!limits.has_device) throw;
  BackendLimits ample = limits;
  ample.free_device_bytes = kMoreThanAnyCardBytes;
  plan_speads(inputs, search, buffer, ample);
  throw MemoryError(error.what());
}

}  // namespace beamsift::app
