#pragma once

// Puts datagrams that several threads have read from one socket back in the order of their arrival. Heaps may
// come in any order, but a stop must not overtake the heaps before it, nor be overtaken by those of the next
// observation. io/spead/receiver.hpp lists the stages of a SPEAD input.

#include <condition_variable>
#include <functional>
#include <mutex>

#include "io/spead/heap_assembler.hpp"

namespace beamsift::io {

struct Datagram {
  SpeadSender sender;
  std::span<const std::byte> bytes;
  Index arrived_ns = 0;  // by the kernel's clock
};

// Each thread brackets every read of a socket with begin_read() and end_read().
//
// Reads that overlap in time get interleaved parts of the socket's queue. A read that begins after another
// has ended gets only later datagrams. So once the reads that overlap it have ended, all that came before a
// read's datagrams is known, and can be merged with them by time of arrival.
class ArrivalOrder {
 public:
  // `take` is given every datagram once, and the time. It runs on any of the threads, one call at a time.
  ArrivalOrder(Index threads, std::function<void(const Datagram&, Instant)> take)
      : take_(std::move(take)), reads_(threads) {}

  // Threads count from 0. `socket` is any number that tells the sockets apart.
  void begin_read(Index thread, int socket);
  // `datagrams` are in the order in which the socket gave them. Returns once all of them have been taken.
  // That waits for the other reads of the socket that are under way, but for no later one.
  void end_read(Index thread, std::span<const Datagram> datagrams);

  // No datagram is taken while the caller holds the result.
  std::unique_lock<std::mutex> pause() { return std::unique_lock(mutex_); }
  // When the oldest read began that has not ended, or whose datagrams are not all taken. Empty if there is
  // none. The caller must hold a pause().
  std::optional<Instant> oldest_read() const;

 private:
  struct Read {
    int socket = 0;
    Index number = 0;  // reads are numbered as they begin
    Instant began;
    bool under_way = false;
    std::span<const Datagram> untaken;
  };

  void take_through(Read& last);

  std::function<void(const Datagram&, Instant)> take_;
  std::mutex mutex_;
  std::condition_variable read_ended_;
  std::vector<Read> reads_;  // each thread's latest
  Index begun_ = 0;
};

}  // namespace beamsift::io
