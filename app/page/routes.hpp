#pragma once

#include <filesystem>

#include "io/net/http_server.hpp"

namespace beamsift::app {

// The page at /, and what it reads from an output folder. docs/page.md is the reference.
io::HttpServer::Routes page_routes(const std::filesystem::path& directory);

}  // namespace beamsift::app
