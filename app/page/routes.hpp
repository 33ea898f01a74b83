#pragma once

// The web page that shows an output folder, for the daemon and for `beamsift view`. docs/page.md is the
// reference.

#include <filesystem>

#include "app/commands/commands.hpp"
#include "io/logs/records.hpp"
#include "io/net/http_server.hpp"

namespace beamsift::app {

struct PageOptions {
  bool allow_labels = false;
  std::shared_ptr<const Catalogue> catalogue;  // null: candidates keep the names that they were logged with
  CadenceOptions cadence;                      // the scans' roles and the rules
};

// The page's files, and the routes under /api/. Each request reads the folder's logs afresh. The caller adds
// /api/status.
io::HttpServer::Routes page_routes(const std::filesystem::path& directory, const PageOptions& options);

// A route that takes no query, and answers with what `make` returns.
io::HttpServer::Route json_route(const std::function<io::Json()>& make);

}  // namespace beamsift::app
