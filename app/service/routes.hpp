#pragma once

#include "app/output/products.hpp"
#include "app/service/monitor.hpp"
#include "io/net/http_server.hpp"
#include "pipeline/device/backend.hpp"

namespace beamsift::app {

// /healthz, /api/status, /api/completeness and /metrics. docs/monitoring.md is the reference for what they
// hold.
io::HttpServer::Routes monitoring_routes(const Monitor& monitor, const Products& products,
                                         const Backend& backend, std::stop_token stop);

}  // namespace beamsift::app
