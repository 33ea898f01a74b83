#pragma once

// Receives a SPEAD stream from UDP sockets. Its packets pass through these stages, all on one thread:
//
//   SpeadReceiver   reads datagrams in batches, and counts those that the kernel dropped
//   Sequencer       has HeapAssembler make heaps of them, and divides the heaps into observations
//   Timeline        collects one observation's heaps into frames, in memory from HeapPool
//   HeapFeed        holds the frames until the search's thread has read them

#include "io/net/asio.hpp"
// Our Asio header must come before any of Boost's.

#include <boost/asio/ip/udp.hpp>
#include <list>

#include "io/spead/sequencer.hpp"
#include "pipeline/graph/activity.hpp"

namespace beamsift::io {

// The sockets of one SPEAD input. They have an event loop of their own, so that nothing else can delay them.
class SpeadReceiver {
 public:
  // Opens the sockets, and throws std::runtime_error if it cannot listen on an address. `began` gets each new
  // observation on the thread of run(), and must not block. The receiver must outlive the frames of those
  // feeds.
  SpeadReceiver(const SpeadSettings& settings, FeedHandler began);

  // spead://HOST:PORT of the first socket.
  const std::string& name() const { return context_.name; }
  // The caller reserves the pool's memory before run().
  HeapPool& pool() { return context_.pool; }

  // Receives until stop() is called, and then ends the current observation as interrupted. It steps
  // `activity` at every tick, as a sign of life.
  void run(Activity& activity);
  // Passes the layout on to Sequencer::relabel. Any thread may call this, and the three methods after it.
  void relabel(const SpeadLayout& layout);
  void stop() { events_.stop(); }
  // The counts since the start, as of the last tick.
  PacketTraffic traffic() const;
  // Why no packet that arrives can be used; empty if all is well.
  std::optional<std::string> fault() const;

 private:
  // The datagrams that one system call takes. More save calls, and keep the other sockets waiting for longer.
  // The value is a judgement.
  static constexpr int kBatch = 64;
  // UDP allows no more.
  static constexpr int kMaxDatagramBytes = 65536;

  struct Socket {
    asio::ip::udp::socket socket;
    std::uint32_t overflow = 0;  // the kernel's count of dropped packets, when it was last read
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
  std::vector<std::byte> datagrams_;  // [kBatch][kMaxDatagramBytes]
  PacketTraffic warned_;              // the counts at the last warning
  Instant warned_at_;
  mutable std::mutex mutex_;  // guards the two members below
  PacketTraffic published_;
  std::optional<std::string> fault_;
};

}  // namespace beamsift::io
