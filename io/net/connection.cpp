#include "io/net/connection.hpp"

#include <fmt/core.h>
#include <sys/socket.h>

#include "io/formats/sigproc_header.hpp"
#include "pipeline/core/errors.hpp"

namespace beamsift::io {
namespace {

// The most that one read takes. More saves system calls, and costs memory for each connection. The value is a
// judgement.
constexpr std::size_t kReadBytes = 256 << 10;
// If `idle_s` is unset, a TCP stream ends after this silence and the time of two spectra. A longer time
// survives longer pauses, and is slower to notice a dead sender. The value is a judgement.
constexpr double kUsualIdleS = 20;

Instant deadline_in(double seconds) {
  return time_now() + std::chrono::duration_cast<Instant::duration>(std::chrono::duration<double>(seconds));
}

// Counts the bytes before the first `mark`. If there is no whole mark, bytes at the end that could begin one
// are not counted, unless these bytes are the `last` of the stream.
Index bytes_before(std::string_view mark, std::string_view bytes, bool last) {
  if (const void* found = memmem(bytes.data(), bytes.size(), mark.data(), mark.size()))
    return static_cast<const char*>(found) - bytes.data();
  std::size_t held = last ? 0 : mark.size() - 1;
  while (!bytes.ends_with(mark.substr(0, held))) --held;
  return static_cast<Index>(bytes.size() - held);
}

}  // namespace

Connection::Connection(asio::io_context& events, int descriptor, std::string peer,
                       const PipeSettings& settings, Owner& owner)
    : events_(events),
      descriptor_(events, descriptor),
      timer_(events),
      peer_(std::move(peer)),
      settings_(settings),
      owner_(owner) {}

void Connection::reply(int descriptor, const std::string& error) {
  const std::string line = "error: " + error + '\n';
  ::send(descriptor, line.data(), line.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
}

std::string_view Connection::pending() const {
  return {static_cast<const char*>(buffer_.data().data()), buffer_.size()};
}

double Connection::idle_s() const {
  const double spectrum_s = header_ ? header_->header.spectrum_s : 0;
  return settings_.idle_s.value_or(settings_.listen ? kUsualIdleS + 2 * spectrum_s : kForeverS);
}

void Connection::read(Instant deadline) {
  reading_ = true;
  timed_out_ = false;
  timer_.expires_at(deadline);
  timer_.async_wait([this, self = shared_from_this()](const ErrorCode&) {
    timed_out_ = reading_ && timer_.expiry() <= time_now() && descriptor_.is_open();
    if (timed_out_) descriptor_.cancel();
  });
  descriptor_.async_read_some(buffer_.prepare(kReadBytes), [this, self = shared_from_this()](
                                                               const ErrorCode& error, std::size_t count) {
    reading_ = false;
    timer_.cancel();
    if (!descriptor_.is_open()) return;
    buffer_.commit(count);
    owner_.bytes_read(static_cast<Index>(count));
    if (error && !end_) {
      if (error == asio::error::eof) {
        end_ = {Kind::closed, peer_ + " closed"};
      } else if (error != asio::error::operation_aborted) {
        end_ = {Kind::broken, fmt::format("{} was cut off: {}", peer_, error.message())};
      } else if (timed_out_) {
        end_ = {Kind::silent, fmt::format("{} was silent for {:.4g} s", peer_, idle_s())};
      }
    }
    if (awaits_feed_) return read_ahead(read_ahead_);
    header_ ? take_samples() : take_header();
  });
}

void Connection::await_header() {
  header_.reset();
  header_deadline_.reset();
  take_header();
}

void Connection::take_header() {
  try {
    header_ = parse_stream_header(pending());
    if (!header_ && end_ && buffer_.size() > 0) {
      throw InputError(end_->kind == Kind::silent
                           ? fmt::format("its header took more than {:.4g} s", idle_s())
                           : "it ends inside its header");
    }
    if (header_ && header_->holds_all_beams &&
        (settings_.beam_spectra == 0 || header_->spectrum_bits() % 8 != 0))
      throw InputError(
          "its header has NBEAM but no BEAM; set this input's beam_spectra to the spectra, of whole bytes, "
          "that each beam has in its turn");
  } catch (const InputError& error) {
    reply(descriptor_.native_handle(), error.what());
    owner_.header_refused(error.what());
    return close();
  }
  if (!header_ && end_) return close();
  if (!header_) {
    // One time limit serves the whole header, so a trickle cannot hold a connection. By default it starts at
    // the first byte, since a recorder may connect long before it observes.
    if (!header_deadline_ && (settings_.idle_s || !unused())) header_deadline_ = deadline_in(idle_s());
    return read(header_deadline_.value_or(Instant::max()));
  }
  header_start_ = pending().substr(0, kSigprocStart.size());
  buffer_.consume(header_->bytes);
  awaits_feed_ = true;
  owner_.header_read(shared_from_this());
}

void Connection::read_ahead(Index bytes) {
  read_ahead_ = bytes;
  if (!reading_ && !end_ && std::ssize(pending()) < bytes) read(deadline_in(idle_s()));
}

void Connection::attach(std::shared_ptr<ByteFeed> feed, Range beams) {
  feed_ = std::move(feed);
  beams_ = beams;
  delivered_ = 0;
  awaits_feed_ = false;
  in_samples_ = true;
  feed_->when_closed([this, self = shared_from_this()](const std::string& error) {
    asio::post(events_, [self, error] { self->feed_closed(error); });
  });
  // A read that is under way takes the samples when it ends.
  reading_ ? descriptor_.cancel() : take_samples();
}

// Passes the bytes that are known to be samples to the feed, and returns whether it had room for them all. If
// the feed has been closed, they are the rest of an observation that has failed, and are thrown away.
bool Connection::deliver() {
  if (!feed_) buffer_.consume(std::exchange(known_samples_, 0));
  const auto resume = [this, self = shared_from_this()] {
    asio::post(events_, [self] { self->take_samples(); });
  };
  const Index turn = beams_.size() > 1 ? settings_.beam_spectra * header_->spectrum_bits() / 8
                                       : std::numeric_limits<Index>::max();
  while (known_samples_ > 0) {
    const Index offered = std::min(known_samples_, turn - delivered_ % turn);
    const Index taken =
        feed_->write(beams_.begin + delivered_ / turn % beams_.size(), pending().substr(0, offered), resume);
    buffer_.consume(taken);
    delivered_ += taken;
    known_samples_ -= taken;
    if (taken < offered) return false;
  }
  return true;
}

void Connection::take_samples() {
  if (!in_samples_ || reading_ || !descriptor_.is_open()) return;
  const std::string_view fresh = pending().substr(known_samples_);
  Index samples = bytes_before(kSigprocStart, fresh, end_.has_value());
  if (header_start_ != kSigprocStart)
    samples = std::min(samples, bytes_before(header_start_, fresh, end_.has_value()));
  known_samples_ += samples;
  if (!deliver()) return;
  const bool another = pending().starts_with(kSigprocStart) || pending().starts_with(header_start_);
  if (!another && !end_) return read(deadline_in(idle_s()));

  in_samples_ = false;
  if (!feed_) return await_header();
  std::optional<std::string> shortfall;
  for (Index beam = beams_.begin; beam < beams_.end; ++beam)
    shortfall = feed_->end(beam, another ? ByteFeed::BeamEnd{} : *end_);
  // A sender that has failed is told at once, since the other beams may keep the observation going for hours.
  if (!another && end_->kind != Kind::closed) {
    if (shortfall) reply(descriptor_.native_handle(), *shortfall);
    close();
  }
}

// If the search gave up early, a TCP sender is disconnected, since it can connect again. Standard input
// cannot, so it is read on to its next header.
void Connection::feed_closed(const std::string& error) {
  feed_.reset();
  if (!descriptor_.is_open()) return;
  if (!error.empty()) reply(descriptor_.native_handle(), error);
  if (!in_samples_) return await_header();
  settings_.listen ? close() : take_samples();
}

void Connection::stop() {
  if (end_) return;
  end_ = {Kind::stopped, peer_ + " was cut off, as beamsift is stopping"};
  descriptor_.cancel();
}

void Connection::turn_away(const std::string& why) {
  reply(descriptor_.native_handle(), why);
  close();
}

void Connection::close() {
  descriptor_.close();
  timer_.cancel();
  owner_.closed(shared_from_this());
}

}  // namespace beamsift::io
