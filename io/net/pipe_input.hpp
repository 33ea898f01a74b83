#pragma once

#include <set>

#include "io/net/connection.hpp"
#include "io/net/listener.hpp"
#include "pipeline/data/beam_gathering.hpp"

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
  // Ends its observations with what has been read.
  void stop();

 private:
  void accepted(asio::ip::tcp::socket socket, const asio::ip::tcp::endpoint& peer);
  bool count_refusal(Refusal reason);
  void add(int descriptor, const std::string& peer);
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
  std::set<std::shared_ptr<Connection>> connections_;
  BeamGathering<std::shared_ptr<Connection>> gathering_;
  asio::steady_timer gathering_timer_;
  ConnectionTraffic traffic_;
  Instant refusals_since_;
  Index recent_refusals_ = 0;
  bool stopped_ = false;
};

}  // namespace beamsift::io
