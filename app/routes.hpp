#pragma once

#include "app/monitor.hpp"
#include "app/products.hpp"
#include "io/net/http_server.hpp"
#include "pipeline/backend/backend.hpp"

namespace beamsift::app {

// /healthz, /api/status, /api/completeness and /metrics. docs/monitoring.md is the reference for what they
// hold.
io::HttpServer::Routes monitoring_routes(const Monitor& monitor, const Products& products,
                                         const Backend& backend, std::stop_token stop);

}  // namespace beamsift::app
