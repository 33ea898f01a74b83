#include "io/spead/receiver.hpp"

#include <linux/sock_diag.h>
#include <spdlog/spdlog.h>
#include <sys/socket.h>

#include <boost/asio/ip/multicast.hpp>

namespace beamsift::io {
namespace {

using Udp = asio::ip::udp;

// How often the time limits are checked: a dozen times within the default `wait_s`.
constexpr std::chrono::milliseconds kTickPeriod(20);
// Losses are logged at most this often, so that they do not flood the log. The value is a judgement.
constexpr double kWarningPeriodS = 10;

// Asks for a socket buffer of that size, and returns the size granted. Linux limits it to net.core.rmem_max,
// unless the process may administer the network.
Index enlarge_buffer(Udp::socket& socket, Index bytes) {
  const auto size = static_cast<int>(bytes);
  if (setsockopt(socket.native_handle(), SOL_SOCKET, SO_RCVBUFFORCE, &size, sizeof(size)) != 0)
    socket.set_option(Udp::socket::receive_buffer_size(size));
  Udp::socket::receive_buffer_size granted;
  socket.get_option(granted);
  return granted.value();
}

void join_group(Udp::socket& socket, const asio::ip::address& group, const std::string& interface) {
  using asio::ip::multicast::join_group;
  if (interface.empty()) {
    socket.set_option(join_group(group));
  } else if (group.is_v4()) {
    socket.set_option(join_group(group.to_v4(), asio::ip::make_address_v4(interface)));
  } else {
    socket.set_option(join_group(group.to_v6(), asio::ip::make_address_v6(interface).scope_id()));
  }
}

}  // namespace

SpeadReceiver::SpeadReceiver(const SpeadSettings& settings, FeedHandler began)
    : context_{.settings = settings,
               .began = std::move(began),
               .warn = [this](const std::string& text) { spdlog::warn("{}: {}", name(), text); }},
      datagrams_(std::size_t{kBatch} * kMaxDatagramBytes) {
  for (const Address& address : settings.listen) {
    try {
      open(address);
    } catch (const boost::system::system_error& error) {
      throw std::runtime_error(
          fmt::format("{}: cannot listen there: {}", address.text(), error.code().message()));
    }
  }
  context_.name = "spead://" + text_of(sockets_.front().socket.local_endpoint());
}

void SpeadReceiver::open(const Address& address) {
  const SpeadSettings& settings = context_.settings;
  const Udp::endpoint endpoint = resolve<Udp>(events_, address);
  Udp::socket& socket = sockets_.emplace_back(Socket{{events_, endpoint.protocol()}}).socket;
  const bool multicast = endpoint.address().is_multicast();
  // Several programs can listen to one multicast group. On a unicast port they would split the packets
  // between them, so that is not allowed.
  socket.set_option(Udp::socket::reuse_address(multicast));
  if (const Index granted = enlarge_buffer(socket, settings.socket_bytes);
      granted < settings.socket_bytes && sockets_.size() == 1) {
    spdlog::warn(
        "{}: its socket buffer is only {} KiB, so bursts of packets may overflow it; set net.core.rmem_max "
        "to {}",
        address.text(), granted >> 10, settings.socket_bytes);
  }
  socket.bind(endpoint);
  if (multicast) join_group(socket, endpoint.address(), settings.interface);
}

// Takes one batch, so that no socket starves another. Returns whether there may be more.
bool SpeadReceiver::receive(Socket& socket) {
  std::array<Udp::endpoint, kBatch> peers;
  std::array<iovec, kBatch> buffers{};
  std::array<mmsghdr, kBatch> messages{};
  for (Index i = 0; i < kBatch; ++i) {
    buffers[i] = {&datagrams_[i * kMaxDatagramBytes], kMaxDatagramBytes};
    messages[i].msg_hdr = {.msg_name = peers[i].data(),
                           .msg_namelen = static_cast<socklen_t>(peers[i].capacity()),
                           .msg_iov = &buffers[i],
                           .msg_iovlen = 1};
  }
  const int descriptor = socket.socket.native_handle();
  const int count = recvmmsg(descriptor, messages.data(), kBatch, MSG_DONTWAIT, nullptr);
  // This comes before any frame closes, so that its missing heaps are attributed to the right cause.
  count_overflow(socket);
  const Instant now = time_now();
  for (Index i = 0; i < count; ++i) {
    sequencer_.add({bytes_of(peers[i].address()), peers[i].port(), descriptor},
                   std::span(datagrams_).subspan(i * kMaxDatagramBytes, messages[i].msg_len), now);
  }
  return count == kBatch;
}

void SpeadReceiver::count_overflow(Socket& socket) {
  std::array<std::uint32_t, SK_MEMINFO_VARS> memory{};
  socklen_t size = sizeof(memory);
  if (getsockopt(socket.socket.native_handle(), SOL_SOCKET, SO_MEMINFO, memory.data(), &size) != 0) return;
  sequencer_.overflowed(memory[SK_MEMINFO_DROPS] - socket.overflow);
  socket.overflow = memory[SK_MEMINFO_DROPS];
}

void SpeadReceiver::await(Socket& socket) {
  if (receive(socket)) return asio::post(events_, [this, &socket] { await(socket); });
  socket.socket.async_wait(Udp::socket::wait_read, [this, &socket](const ErrorCode&) { await(socket); });
}

void SpeadReceiver::tick(Activity& activity) {
  // If this thread has been held up, the heaps that a frame lacks may be waiting in a socket. The time limits
  // are then not applied until those have been read.
  const auto queued = [](const Socket& socket) { return socket.socket.available() > 0; };
  const bool behind = seconds_between(timer_.expiry(), time_now()) > context_.settings.wait_s / 2;
  if (!behind || std::ranges::none_of(sockets_, queued)) sequencer_.tick(time_now());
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
  try {
    for (Socket& socket : sockets_) await(socket);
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
  asio::post(events_, [this, layout] { sequencer_.relabel(layout); });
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
