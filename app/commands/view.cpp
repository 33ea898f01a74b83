#include <spdlog/spdlog.h>

#include "app/page/routes.hpp"
// That brings in Asio, with what it needs first.

#include <boost/asio/signal_set.hpp>

#include "app/commands/commands.hpp"
#include "io/logs/log_files.hpp"
#include "io/logs/records.hpp"

namespace beamsift::app {

int view(const std::filesystem::path& directory, const Address& address,
         const std::vector<std::string>& hosts) {
  io::require_output_folder(directory);
  io::asio::io_context events;
  io::asio::signal_set signals(events, SIGTERM, SIGINT);
  signals.async_wait([&](const io::ErrorCode&, int) { events.stop(); });
  io::HttpServer::Routes routes = page_routes(directory);
  routes["/api/status"].answer = [](const io::HttpQuery&) {
    const io::Json status{{"version", BEAMSIFT_VERSION}, {"state", "viewing"}, {"inputs", io::Json::array()}};
    return io::HttpReply{200, "application/json", io::to_line(status)};
  };
  const io::HttpServer server(events, address, std::move(routes), hosts);
  spdlog::info("serving http://{}", server.address());
  events.run();
  return kDone;
}

}  // namespace beamsift::app
