#pragma once

#include <memory>
#include <optional>
#include <stdexcept>

#include "pipeline/data/nats_settings.hpp"

namespace beamsift::io {

// The broker cannot be reached, or has refused. It may do better later.
struct BrokerError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// A JetStream stream, as a list of numbered messages. Readers keep their own places, so the broker holds no
// other state. Each call may throw BrokerError, and the next then connects again. One thread uses it.
class Broker {
 public:
  struct Extent {
    Index created = 0;  // tells a stream from one that was made in its place
    Index first = 0;
    Index last = 0;
  };

  explicit Broker(NatsSettings settings);
  ~Broker();

  // Makes the stream, if it is not there.
  Extent extent();
  // Returns once the broker has stored it.
  void publish(std::string_view message);
  // Nothing if it has been removed.
  std::optional<std::string> get(Index number);

 private:
  struct Connection;
  Connection& connection();
  void check(int status);

  NatsSettings settings_;
  std::unique_ptr<Connection> connection_;
  bool failing_ = false;
};

}  // namespace beamsift::io
