#pragma once

// The web page that shows an output folder, for the daemon and for `beamsift view`. docs/page.md is the
// reference.

#include <filesystem>

#include "io/logs/records.hpp"
#include "io/net/http_server.hpp"

namespace beamsift::app {

// The page's files, and /api/candidates, /api/observations and /api/picture. Each request reads the folder's
// logs afresh. The caller adds /api/status.
io::HttpServer::Routes page_routes(const std::filesystem::path& directory);

// A route that takes no query, and answers with what `make` returns.
io::HttpServer::Route json_route(const std::function<io::Json()>& make);

}  // namespace beamsift::app
