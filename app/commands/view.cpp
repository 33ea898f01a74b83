#include <spdlog/spdlog.h>

#include "app/page/routes.hpp"
// The header above includes io/net/asio.hpp, which must come before any other part of Asio.

#include <boost/asio/signal_set.hpp>

#include "app/commands/commands.hpp"
#include "io/logs/log_files.hpp"

namespace beamsift::app {

int view(const config::Config& config, const ViewOptions& options, const CadenceOptions& cadence) {
  io::require_output_folder(options.directory);
  io::asio::io_context events;
  io::asio::signal_set signals(events, SIGTERM, SIGINT);
  signals.async_wait([&](const io::ErrorCode&, int) { events.stop(); });
  io::HttpServer::Routes routes =
      page_routes(options.directory, {config.allow_labels, config.search.annotations.catalogue, cadence});
  routes["/api/status"] = json_route([] {
    return io::Json{{"version", BEAMSIFT_VERSION}, {"state", "viewing"}, {"inputs", io::Json::array()}};
  });
  const io::HttpServer server(events, options.address, std::move(routes), options.hosts);
  spdlog::info("serving http://{}", server.address());
  events.run();
  return kDone;
}

}  // namespace beamsift::app
