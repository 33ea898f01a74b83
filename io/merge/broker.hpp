#pragma once

#include <memory>
#include <optional>
#include <stdexcept>

#include "io/logs/records.hpp"
#include "io/merge/nats_settings.hpp"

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
    Index last_stored = 0;  // tells a message from one that was given its number
    Index most_bytes = 0;   // of a message

    // What a reader or a writer notes beside its place.
    Json mark() const { return {{"stream", created}, {"last", last}, {"last_stored", last_stored}}; }
  };

  struct Message {
    std::string text;
    Index stored;  // when the broker stored it, in nanoseconds
  };

  explicit Broker(NatsSettings settings);
  ~Broker();

  // Makes the stream, if it is not there.
  Extent extent();
  // Whether all that the stream had at `mark` is still there, or has only expired. It is not if the stream
  // has been made anew, or has lost its end, as after a power cut.
  bool goes_on_from(const Json& mark, const Extent& now);
  // Returns once the broker has stored it.
  void publish(std::string_view message);
  // Nothing if it has been removed.
  std::optional<Message> get(Index number);

 private:
  struct Connection;
  Connection& connection();
  void check(int status);

  NatsSettings settings_;
  std::unique_ptr<Connection> connection_;
  bool failing_ = false;
};

}  // namespace beamsift::io
