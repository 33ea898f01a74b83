#pragma once

// An input of SIGPROC or DADA streams: a TCP port, or standard input.

#include <list>
#include <set>

#include "io/net/connection.hpp"
#include "io/net/listener.hpp"
#include "io/sources/beam_gathering.hpp"

namespace beamsift::io {

// Turns connections into observations. Connections whose headers declare beams of one observation are
// gathered into one feed. All calls and handlers are on the thread that runs `events`. The input must outlive
// the searches of its feeds.
class PipeInput final : Connection::Owner {
 public:
  struct Handlers {
    FeedHandler began;
    // Is told of bytes that were no usable header. In a flood, it hears of only the first few each minute.
    std::function<void(const std::string& error)> refused;
    // Is called when no more observations can come: after stop(), or at the end of standard input.
    std::function<void()> finished;
  };

  // Starts to listen or to read. Throws std::runtime_error if it cannot listen on the address.
  PipeInput(asio::io_context& events, PipeSettings settings, Handlers handlers);

  // tcp://HOST:PORT, or "stdin".
  const std::string& name() const { return name_; }
  const ConnectionTraffic& traffic() const { return traffic_; }
  // Why the input cannot take a new sender; empty if it can.
  std::optional<std::string> fault() const;
  // Accepts no more, and ends the observations with what has been read.
  void stop();

 private:
  void accepted(asio::ip::tcp::socket socket, const asio::ip::tcp::endpoint& peer);
  bool count_refusal(Refusal reason);
  void add(int descriptor, const std::string& peer);
  std::shared_ptr<Connection> spare_connection() const;
  double gathering_time();
  // Makes a feed of each group of beams that has finished waiting.
  void begin_ready();

  void header_read(const std::shared_ptr<Connection>& connection) override;
  void header_refused(const std::string& error) override;
  void bytes_read(Index count) override { traffic_.bytes += count; }
  void closed(const std::shared_ptr<Connection>& connection) override;

  asio::io_context& events_;
  PipeSettings settings_;
  Handlers handlers_;
  std::optional<Listener> listener_;
  std::string name_;
  std::list<std::shared_ptr<Connection>> connections_;  // the oldest first
  std::set<std::shared_ptr<Connection>> waiting_;       // the connections that wait for other beams
  BeamGathering<std::shared_ptr<Connection>> gathering_;
  asio::steady_timer gathering_timer_;
  double gathering_s_ = 0;  // the reading of gathering_time()
  Instant gathering_as_of_ = time_now();
  ConnectionTraffic traffic_;
  Instant refusals_since_;  // the start of the minute that recent_refusals_ counts
  Index recent_refusals_ = 0;
  bool refusing_ = false;  // a sender was past the limit, and no connection has closed since
  bool stopped_ = false;
};

}  // namespace beamsift::io
