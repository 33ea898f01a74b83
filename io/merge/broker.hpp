#pragma once

// The connection to the NATS server through which nodes send their candidates to `merge`. See
// docs/scaling.md.

#include <memory>
#include <optional>
#include <stdexcept>

#include "io/logs/records.hpp"
#include "io/merge/nats_settings.hpp"

namespace beamsift::io {

// The broker cannot be reached, or has refused a request. A later try may succeed.
struct BrokerError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// A JetStream stream, seen as a list of numbered messages. Readers and writers note their own progress, so
// the broker holds no other state. Each call may wait on the network and may throw BrokerError, after which
// the next call connects again. One thread at a time may use it.
class Broker {
 public:
  // What the stream holds at one moment.
  struct Extent {
    Index created = 0;      // when the stream was made, which tells it from a replacement
    Index first = 0;        // the number of the oldest message
    Index last = 0;         // the number of the newest message
    Index last_stored = 0;  // when that was stored, which tells it from another with its number
    Index most_bytes = 0;   // the size of the longest message that the broker takes

    // What a reader or a writer stores beside its progress, to give to goes_on_from() later.
    Json mark() const { return {{"stream", created}, {"last", last}, {"last_stored", last_stored}}; }
  };

  struct Message {
    std::string text;
    Index stored;  // when the broker stored it, in nanoseconds
  };

  explicit Broker(NatsSettings settings);
  ~Broker();

  // Also makes the stream, if it is not there.
  Extent extent();
  // Whether all the messages that the stream had at `mark` are still there, or have only expired. That is not
  // so if the stream has been made anew, or has lost its newest messages, as after a power cut.
  bool goes_on_from(const Json& mark, const Extent& now);
  // Returns once the broker has stored the message.
  void publish(std::string_view message);
  // Returns nothing if the message with that number has been removed.
  std::optional<Message> get(Index number);

 private:
  struct Connection;
  Connection& connection();
  // Drops the connection and throws, unless the client's `status` is good.
  void check(int status);

  NatsSettings settings_;
  std::unique_ptr<Connection> connection_;
  bool failing_ = false;
};

}  // namespace beamsift::io
