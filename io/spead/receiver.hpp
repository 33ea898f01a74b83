#pragma once

// Receives a SPEAD stream from UDP sockets. Its packets pass through these stages:
//
//   UdpSocket       reads datagrams in batches, and counts those that the kernel dropped
//   ArrivalOrder    merges the batches of the reading threads
//   Sequencer       has HeapAssembler make heaps of them, and divides the heaps into observations
//   Timeline        collects one observation's heaps into frames, in memory from HeapPool
//   DeferredCopies  copies each heap's samples into its frame
//   HeapFeed        holds the frames until the search's thread has read them
//
// The thread of run() does all of that, and calls ReadingHelpers whenever it finds a full batch waiting.
// Nearly all of the time goes on the two copies, out of the kernel and into the frame, which the threads make
// side by side. The stages between them run under ArrivalOrder's lock. Whichever thread holds that lock is
// what those stages call the receiver's thread.

#include <list>

#include "io/spead/reading_helpers.hpp"
#include "io/spead/sequencer.hpp"
#include "pipeline/graph/activity.hpp"

namespace beamsift::io {

// The sockets of one SPEAD input. They have an event loop of their own, so that nothing else can delay them.
class SpeadReceiver {
 public:
  // Opens the sockets, and throws std::runtime_error if it cannot listen on an address. `began` gets each new
  // observation on one of the reading threads, and must not block. The receiver must outlive the frames of
  // those feeds.
  SpeadReceiver(const SpeadSettings& settings, FeedHandler began);

  // spead://HOST:PORT of the first socket.
  const std::string& name() const { return context_.name; }
  // The caller reserves the pool's memory before run().
  HeapPool& pool() { return context_.pool; }

  // Receives until stop() is called, and then ends the current observation as interrupted. It steps
  // `activity` at every tick, as a sign of life. It raises the priority of its thread for good.
  void run(Activity& activity);
  // Passes the layout on to Sequencer::relabel. Any thread may call this, and the three methods after it.
  void relabel(const SpeadLayout& layout);
  void stop() { events_.stop(); }
  // The counts since the start, as of the last tick.
  PacketTraffic traffic() const;
  // Why no packet that arrives can be used; empty if all is well.
  std::optional<std::string> fault() const;

 private:
  void await(UdpSocket& socket, ReadingHelpers& helpers);
  bool receive(Index thread, UdpSocket& socket);
  bool is_behind() const;
  void tick(Activity& activity);
  void warn_of_losses();

  SpeadContext context_;
  Sequencer sequencer_{context_};
  asio::io_context events_{1};
  asio::steady_timer timer_{events_};
  std::list<UdpSocket> sockets_;
  std::vector<DatagramBatch> batches_;  // one for each reading thread
  ArrivalOrder order_;
  PacketTraffic warned_;  // the counts at the last warning
  Instant warned_at_;
  mutable std::mutex mutex_;  // guards the two members below
  PacketTraffic published_;
  std::optional<std::string> fault_;
};

}  // namespace beamsift::io
