#pragma once

#include "io/net/asio.hpp"
// That brings in what Asio needs first.

#include <boost/asio/ip/udp.hpp>
#include <list>

#include "io/spead/sequencer.hpp"
#include "pipeline/graph/activity.hpp"

namespace beamsift::io {

// The sockets of one SPEAD input, with an event loop of their own so that nothing else can delay them.
class SpeadReceiver {
 public:
  // Throws std::runtime_error if an address cannot be had. `began` is called on run()'s thread, and must not
  // block. The receiver must outlive its feeds' frames.
  SpeadReceiver(const SpeadSettings& settings, FeedHandler began);

  const std::string& name() const { return context_.name; }
  // The caller reserves it before run().
  HeapPool& pool() { return context_.pool; }

  // Returns after stop(), with its observation ended.
  void run(Activity& activity);
  // These are safe from any thread.
  void relabel(const SpeadLayout& layout);
  void stop() { events_.stop(); }
  PacketTraffic traffic() const;
  // Why it cannot hear its senders, if it cannot.
  std::optional<std::string> fault() const;

 private:
  static constexpr int kBatch = 64;
  static constexpr int kMaxDatagramBytes = 65536;

  struct Socket {
    asio::ip::udp::socket socket;
    std::uint32_t overflow = 0;
  };

  void open(const Address& address);
  void await(Socket& socket);
  bool receive(Socket& socket);
  void count_overflow(Socket& socket);
  void tick(Activity& activity);
  void warn_of_losses();

  SpeadContext context_;
  Sequencer sequencer_{context_};
  asio::io_context events_{1};
  asio::steady_timer timer_{events_};
  std::list<Socket> sockets_;
  std::vector<std::byte> datagrams_;
  PacketTraffic warned_;
  Instant warned_at_;
  mutable std::mutex mutex_;
  PacketTraffic published_;
  std::optional<std::string> fault_;
};

}  // namespace beamsift::io
