#pragma once

#include "io/net/asio.hpp"
// That brings in what Asio needs first.

#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/streambuf.hpp>

#include "io/input_settings.hpp"
#include "io/net/byte_feed.hpp"

namespace beamsift::io {

constexpr double kForeverS = 1e9;

// Reads a socket or a pipe: a header and then samples, and again at each further header. It stays
// open until its observation is in the log, so the sender learns of the end, and of any error.
// All calls are for the thread of its events.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  class Owner {
   public:
    // Until attach(), it reads only as far as read_ahead() allows.
    virtual void header_read(const std::shared_ptr<Connection>& connection) = 0;
    virtual void header_refused(const std::string& error) = 0;
    virtual void bytes_read(Index count) = 0;
    virtual void closed(const std::shared_ptr<Connection>& connection) = 0;

   protected:
    ~Owner() = default;
  };

  // Takes the descriptor over.
  Connection(asio::io_context& events, int descriptor, std::string peer, const PipeSettings& settings,
             Owner& owner);

  void start() { await_header(); }
  const PackedHeader& header() const { return *header_; }
  // Whether its sender has been connected for the idle time, and has yet to send a byte.
  bool overdue() const { return unused() && seconds_between(opened_, time_now()) >= idle_s(); }
  // While it waits for attach(): holds up to that many bytes, so that its sender need not wait.
  void read_ahead(Index bytes);
  bool sender_has_ended() const { return end_.has_value(); }
  bool holds_up_sender() const { return !end_ && !reading_; }
  // Its samples are that beam of the feed, or all of them in turn.
  void attach(std::shared_ptr<ByteFeed> feed, Range beams);
  // Reads no more. What it has read is still delivered.
  void stop();
  // For one that is overdue.
  void turn_away(const std::string& why);

  // Tells a peer why it is turned away.
  static void reply(int descriptor, const std::string& error);

 private:
  using Kind = ByteFeed::BeamEnd::Kind;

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
  Range beams_;
  Index delivered_ = 0;
  Index known_samples_ = 0;  // bytes at the start of the buffer in which no header begins
  Index read_ahead_ = 0;
  bool reading_ = false;
  bool timed_out_ = false;
  bool awaits_feed_ = false;
  bool in_samples_ = false;
  std::optional<ByteFeed::BeamEnd> end_;  // once no more bytes will come
};

}  // namespace beamsift::io
