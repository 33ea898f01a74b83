#include "io/spead/udp_socket.hpp"

#include <fmt/core.h>
#include <linux/sock_diag.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <boost/asio/ip/multicast.hpp>
#include <cstring>

#include "pipeline/core/mapped_memory.hpp"

namespace beamsift::io {
namespace {

using Udp = asio::ip::udp;

// Asks for a socket buffer of that size. Linux limits it to net.core.rmem_max, unless the process may
// administer the network.
void enlarge_buffer(Udp::socket& socket, Index bytes) {
  const auto size = static_cast<int>(bytes);
  if (setsockopt(socket.native_handle(), SOL_SOCKET, SO_RCVBUFFORCE, &size, sizeof(size)) != 0)
    socket.set_option(Udp::socket::receive_buffer_size(size));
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

// Room for the one control message that the socket is asked for.
struct alignas(cmsghdr) ArrivalStamp {
  std::array<std::byte, CMSG_SPACE(sizeof(timespec))> bytes;
};

// 0 if the kernel gave no time.
Index arrival_ns(const msghdr& message) {
  const cmsghdr* stamp = CMSG_FIRSTHDR(&message);
  if (stamp == nullptr || stamp->cmsg_type != SCM_TIMESTAMPNS) return 0;
  timespec time{};
  std::memcpy(&time, CMSG_DATA(stamp), sizeof(time));
  return Index{time.tv_sec} * 1'000'000'000 + time.tv_nsec;
}

}  // namespace

DatagramBatch::DatagramBatch() : room(resident_zeros(Index{kDatagrams} * kMostDatagramBytes)) {
  datagrams.reserve(kDatagrams);
}

UdpSocket::UdpSocket(asio::io_context& events, const Address& address, const SpeadSettings& settings) try
    : socket_(events) {
  const Udp::endpoint endpoint = resolve<Udp>(events, address);
  socket_.open(endpoint.protocol());
  descriptor_ = socket_.native_handle();
  const bool multicast = endpoint.address().is_multicast();
  // Several programs can listen to one multicast group. On a unicast port they would split the packets
  // between them, so that is not allowed.
  socket_.set_option(Udp::socket::reuse_address(multicast));
  enlarge_buffer(socket_, settings.socket_bytes);
  if (const int on = 1; setsockopt(descriptor_, SOL_SOCKET, SO_TIMESTAMPNS, &on, sizeof(on)) != 0)
    throw boost::system::system_error(errno, boost::system::system_category());
  socket_.bind(endpoint);
  if (multicast) join_group(socket_, endpoint.address(), settings.interface);
} catch (const boost::system::system_error& error) {
  throw std::runtime_error(
      fmt::format("{}: cannot listen there: {}", address.text(), error.code().message()));
}

std::string UdpSocket::address() const { return text_of(socket_.local_endpoint()); }

Index UdpSocket::buffer_bytes() const {
  Udp::socket::receive_buffer_size granted;
  socket_.get_option(granted);
  return granted.value();
}

void UdpSocket::await(std::function<void()> ready) {
  socket_.async_wait(Udp::socket::wait_read, [ready = std::move(ready)](const ErrorCode&) { ready(); });
}

void UdpSocket::read(DatagramBatch& batch) const {
  constexpr Index kCount = DatagramBatch::kDatagrams;
  constexpr Index kBytes = DatagramBatch::kMostDatagramBytes;
  std::array<Udp::endpoint, kCount> peers;
  std::array<iovec, kCount> buffers{};
  std::array<ArrivalStamp, kCount> stamps{};
  std::array<mmsghdr, kCount> messages{};
  for (Index i = 0; i < kCount; ++i) {
    buffers[i] = {&batch.room[i * kBytes], kBytes};
    messages[i].msg_hdr = {.msg_name = peers[i].data(),
                           .msg_namelen = static_cast<socklen_t>(peers[i].capacity()),
                           .msg_iov = &buffers[i],
                           .msg_iovlen = 1,
                           .msg_control = &stamps[i],
                           .msg_controllen = sizeof(ArrivalStamp)};
  }
  const int count = recvmmsg(descriptor_, messages.data(), kCount, MSG_DONTWAIT, nullptr);
  batch.datagrams.clear();
  for (Index i = 0; i < count; ++i) {
    batch.datagrams.push_back({{bytes_of(peers[i].address()), peers[i].port(), descriptor_},
                               std::span(batch.room).subspan(i * kBytes, messages[i].msg_len),
                               arrival_ns(messages[i].msg_hdr)});
  }
}

bool UdpSocket::has_unread() const {
  int bytes = 0;
  return ioctl(descriptor_, FIONREAD, &bytes) == 0 && bytes > 0;
}

Index UdpSocket::take_overflow() {
  std::array<std::uint32_t, SK_MEMINFO_VARS> memory{};
  socklen_t size = sizeof(memory);
  if (getsockopt(descriptor_, SOL_SOCKET, SO_MEMINFO, memory.data(), &size) != 0) return 0;
  const std::uint32_t count = memory[SK_MEMINFO_DROPS];
  return count - std::exchange(overflow_, count);
}

}  // namespace beamsift::io
