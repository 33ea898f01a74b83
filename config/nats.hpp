#pragma once

#include "config/node.hpp"

namespace beamsift::config {

NatsSettings read_nats(const Node& node);

}  // namespace beamsift::config
