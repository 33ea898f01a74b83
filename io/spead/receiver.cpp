#include "io/spead/receiver.hpp"

#include <spdlog/spdlog.h>

#include "io/net/thread_priority.hpp"

namespace beamsift::io {
namespace {

// How often the time limits are checked: a dozen times within the default `wait_s`.
constexpr std::chrono::milliseconds kTickPeriod(20);
// Losses are logged at most this often, so that they do not flood the log. The value is a judgement.
constexpr double kWarningPeriodS = 10;

// The most threads that read at once. 768 MeerKAT beams take all of one core of a recent Xeon, and the rest
// are for catching up after a delay.
constexpr Index kReadingThreads = 4;

}  // namespace

SpeadReceiver::SpeadReceiver(const SpeadSettings& settings, FeedHandler began)
    : context_{.settings = settings,
               .began = std::move(began),
               .warn = [this](const std::string& text) { spdlog::warn("{}: {}", name(), text); }},
      batches_(kReadingThreads),
      order_(kReadingThreads, [this](const Datagram& datagram, Instant now) {
        sequencer_.add(datagram.sender, datagram.bytes, now);
      }) {
  for (const Address& address : settings.listen) sockets_.emplace_back(events_, address, settings);
  if (const Index granted = sockets_.front().buffer_bytes(); granted < settings.socket_bytes) {
    spdlog::warn(
        "{}: its socket buffer is only {} KiB, so bursts of packets may overflow it; set net.core.rmem_max "
        "to {}",
        settings.listen.front().text(), granted >> 10, settings.socket_bytes);
  }
  context_.name = "spead://" + sockets_.front().address();
  for (const DatagramBatch& batch : batches_) context_.copies.add_buffer(batch.room);
}

// Takes one batch, so that no socket starves another. Returns whether there may be more.
bool SpeadReceiver::receive(Index thread, UdpSocket& socket) {
  DatagramBatch& batch = batches_[thread];
  order_.begin_read(thread, socket.descriptor());
  socket.read(batch);
  {
    // This comes before any frame closes, so that its missing heaps are attributed to the right cause.
    const auto paused = order_.pause();
    sequencer_.overflowed(socket.take_overflow());
  }
  order_.end_read(thread, batch.datagrams);
  context_.copies.finish(thread);
  return batch.full();
}

void SpeadReceiver::await(UdpSocket& socket, ReadingHelpers& helpers) {
  const auto again = [this, &socket, &helpers] { await(socket, helpers); };
  if (!receive(0, socket)) return socket.await(again);
  helpers.call_to(socket);
  asio::post(events_, again);
}

// If a thread has been held up, the heaps that a frame lacks may be waiting in its batch or in a socket.
bool SpeadReceiver::is_behind() const {
  const auto long_ago = [&](Instant time) {
    return seconds_between(time, time_now()) > context_.settings.wait_s / 2;
  };
  const std::optional<Instant> read = order_.oldest_read();
  if (read && long_ago(*read)) return true;
  return long_ago(timer_.expiry()) && (read || std::ranges::any_of(sockets_, &UdpSocket::has_unread));
}

void SpeadReceiver::tick(Activity& activity) {
  const auto paused = order_.pause();
  if (!is_behind()) sequencer_.tick(time_now());
  warn_of_losses();
  activity.step();
  timer_.expires_after(kTickPeriod);
  timer_.async_wait([this, &activity](const ErrorCode&) { tick(activity); });
  const std::lock_guard lock(mutex_);
  published_ = context_.traffic;
  fault_.reset();
  if (sequencer_.deaf(time_now())) {
    fault_ = "packets arrive, but none fits its layout: " +
             (sequencer_.complaint().empty() ? "they are not SPEAD" : sequencer_.complaint());
  }
}

void SpeadReceiver::warn_of_losses() {
  if (seconds_between(warned_at_, time_now()) < kWarningPeriodS) return;
  const PacketTraffic news = context_.traffic - warned_;
  std::vector<std::string> parts;
  const auto mention = [&](Index count, std::string_view what) {
    if (count > 0) parts.push_back(fmt::format("{} {}", count, what));
  };
  mention(news.heaps_lost[Loss::shed], "heaps shed, because the search is slower than the data");
  mention(news.heaps_lost[Loss::network], "heaps lost on the network");
  mention(news.heaps_lost[Loss::cut_short], "heaps had fewer spectra than heap_spectra, so check the layout");
  for (std::size_t i = 0; i < kDropNames.size(); ++i)
    mention(news.packets_dropped.values[i], fmt::format("packets dropped ({})", kDropNames[i]));
  if (parts.empty()) return;
  if (news.packets_dropped[Drop::late] > 0) parts.emplace_back("a sender that lags needs a longer wait_s");
  if (news.packets_dropped[Drop::malformed] + news.packets_dropped[Drop::foreign] > 0 &&
      !sequencer_.complaint().empty())
    parts.push_back(sequencer_.complaint());
  spdlog::warn("{}: {}", name(), fmt::join(parts, "; "));
  warned_ = context_.traffic;
  warned_at_ = time_now();
}

void SpeadReceiver::run(Activity& activity) {
  hurry_this_thread();
  try {
    ReadingHelpers helpers(kReadingThreads - 1, [this](Index helper, UdpSocket& socket) {
      try {
        return receive(helper, socket);
      } catch (...) {
        asio::post(events_, [error = std::current_exception()] { std::rethrow_exception(error); });
        return false;
      }
    });
    for (UdpSocket& socket : sockets_) await(socket, helpers);
    tick(activity);
    events_.run();
  } catch (...) {
    sequencer_.end(Sequencer::End::interrupted, time_now());
    throw;
  }
  sequencer_.end(Sequencer::End::interrupted, time_now());
  warned_at_ = {};
  warn_of_losses();
}

void SpeadReceiver::relabel(const SpeadLayout& layout) {
  asio::post(events_, [this, layout] {
    const auto paused = order_.pause();
    sequencer_.relabel(layout);
  });
}

PacketTraffic SpeadReceiver::traffic() const {
  const std::lock_guard lock(mutex_);
  return published_;
}

std::optional<std::string> SpeadReceiver::fault() const {
  const std::lock_guard lock(mutex_);
  return fault_;
}

}  // namespace beamsift::io
