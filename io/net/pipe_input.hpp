#pragma once

#include <list>
#include <set>

#include "io/net/connection.hpp"
#include "io/net/listener.hpp"
#include "io/sources/beam_gathering.hpp"

namespace beamsift::io {

// A TCP port or standard input: turns connections into observations. All calls and handlers are for the
// thread of its events.
class PipeInput final : Connection::Owner {
 public:
  struct Handlers {
    FeedHandler began;
    // Bytes came that were no header.
    std::function<void(const std::string& error)> refused;
    // Nothing more will come from it.
    std::function<void()> finished;
  };

  // Throws std::runtime_error if the address cannot be had.
  PipeInput(asio::io_context& events, PipeSettings settings, Handlers handlers);

  const std::string& name() const { return name_; }
  const ConnectionTraffic& traffic() const { return traffic_; }
  // Why it cannot take a new sender, if it cannot.
  std::optional<std::string> fault() const;
  // Ends its observations with what has been read.
  void stop();

 private:
  void accepted(asio::ip::tcp::socket socket, const asio::ip::tcp::endpoint& peer);
  bool count_refusal(Refusal reason);
  void add(int descriptor, const std::string& peer);
  std::shared_ptr<Connection> spare_connection() const;
  double gathering_time();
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
  std::set<std::shared_ptr<Connection>> waiting_;       // of those, for other beams
  BeamGathering<std::shared_ptr<Connection>> gathering_;
  asio::steady_timer gathering_timer_;
  double gathering_s_ = 0;
  Instant gathering_as_of_ = time_now();
  ConnectionTraffic traffic_;
  Instant refusals_since_;
  Index recent_refusals_ = 0;
  bool refusing_ = false;  // a sender was past the limit, and no connection has closed since
  bool stopped_ = false;
};

}  // namespace beamsift::io
