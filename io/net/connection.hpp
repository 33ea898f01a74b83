#pragma once

// Reads SIGPROC or DADA streams from one TCP connection, or from standard input.

#include "io/net/asio.hpp"
// Our Asio header must come before any of Boost's.

#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/streambuf.hpp>

#include "io/input_settings.hpp"
#include "io/net/byte_feed.hpp"

namespace beamsift::io {

// A time limit that is never reached. It is 32 years, which still fits a clock of 64-bit nanoseconds.
constexpr double kForeverS = 1e9;

// Reads a header and then samples, and starts again at each further header. The connection stays open until
// its observation is in the log, so that the sender learns of the end, and of any error.
//
// It must be owned by a shared_ptr. All calls, and all calls to its Owner, are on the thread that runs
// `events`.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  // The input to which a connection reports. It must outlive the connection's work.
  class Owner {
   public:
    // A header has come. The connection reads no further than read_ahead() allows, until attach() is called.
    virtual void header_read(const std::shared_ptr<Connection>& connection) = 0;
    // The bytes were no usable header. The sender has been told, and closed() follows.
    virtual void header_refused(const std::string& error) = 0;
    virtual void bytes_read(Index count) = 0;
    virtual void closed(const std::shared_ptr<Connection>& connection) = 0;

   protected:
    ~Owner() = default;
  };

  // Takes ownership of the descriptor. `peer` names the sender in messages. `settings` must outlive the
  // connection.
  Connection(asio::io_context& events, int descriptor, std::string peer, const PipeSettings& settings,
             Owner& owner);

  void start() { await_header(); }
  // Valid from Owner::header_read() until the observation ends.
  const PackedHeader& header() const { return *header_; }
  // Whether the sender has been connected for `idle_s`, and has yet to send a byte of its next header.
  bool overdue() const { return unused() && seconds_between(opened_, time_now()) >= idle_s(); }
  // Buffers about that many bytes while the connection waits for attach(), so that the sender need not pause.
  void read_ahead(Index bytes);
  bool sender_has_ended() const { return end_.has_value(); }
  // Whether reading has paused, although the sender may have more to send.
  bool holds_up_sender() const { return !end_ && !reading_; }
  // Starts to deliver samples to those beams of the feed. Several beams take turns of `beam_spectra` spectra.
  void attach(std::shared_ptr<ByteFeed> feed, Range beams);
  // Reads no more. What has been read is still delivered.
  void stop();
  // Tells the sender why, and closes. This is only for a connection that is overdue().
  void turn_away(const std::string& why);

  // Sends the line "error: ..." on a socket, without waiting. A failure is ignored.
  static void reply(int descriptor, const std::string& error);

 private:
  using Kind = ByteFeed::BeamEnd::Kind;

  // The bytes that have been read and not yet delivered.
  std::string_view pending() const;
  bool unused() const { return !header_ && buffer_.size() == 0; }
  double idle_s() const;
  void await_header();
  void read(Instant deadline);
  void take_header();
  bool deliver();
  void take_samples();
  void feed_closed(const std::string& error);
  void close();

  asio::io_context& events_;
  asio::posix::stream_descriptor descriptor_;
  asio::steady_timer timer_;
  asio::streambuf buffer_;
  std::string peer_;
  const PipeSettings& settings_;
  Owner& owner_;
  Instant opened_ = time_now();
  std::optional<Instant> header_deadline_;
  std::optional<PackedHeader> header_;
  std::string header_start_;  // DADA has no fixed mark, but a writer starts each header alike
  std::shared_ptr<ByteFeed> feed_;
  Range beams_;              // of the feed
  Index delivered_ = 0;      // bytes of this observation
  Index known_samples_ = 0;  // bytes at the start of the buffer in which no header begins
  Index read_ahead_ = 0;
  bool reading_ = false;  // a read is under way
  bool timed_out_ = false;
  bool awaits_feed_ = false;              // between a header and attach()
  bool in_samples_ = false;               // between attach() and the end of the observation's bytes
  std::optional<ByteFeed::BeamEnd> end_;  // set once no more bytes will come
};

}  // namespace beamsift::io
