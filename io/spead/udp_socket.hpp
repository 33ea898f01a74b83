#pragma once

// One socket of a SPEAD input. io/spead/receiver.hpp lists the stages of such an input.

#include "io/net/asio.hpp"
// Our Asio header must come before any of Boost's.

#include <boost/asio/ip/udp.hpp>

#include "io/spead/arrival_order.hpp"

namespace beamsift::io {

// The datagrams that one system call has read, and the memory for them.
struct DatagramBatch {
  // More save calls, but keep the other sockets waiting for longer, and leave the second-level cache before
  // they are copied. The value is a judgement.
  static constexpr int kDatagrams = 64;
  // UDP allows no more.
  static constexpr int kMostDatagramBytes = 65536;

  DatagramBatch();
  // If so, the socket may have more.
  bool full() const { return datagrams.size() == kDatagrams; }

  std::vector<std::byte> room;  // [kDatagrams][kMostDatagramBytes]
  std::vector<Datagram> datagrams;
};

// A UDP socket that several threads may read at once.
class UdpSocket {
 public:
  // Listens on the address, and joins it if it is a multicast group. Throws std::runtime_error if it cannot.
  UdpSocket(asio::io_context& events, const Address& address, const SpeadSettings& settings);

  // HOST:PORT, with the port that the system chose.
  std::string address() const;
  // The size of the receive buffer that the system granted.
  Index buffer_bytes() const;
  int descriptor() const { return descriptor_; }
  // Calls `ready` from the event loop, once there is a datagram to read. Only that loop may call this.
  void await(std::function<void()> ready);

  // Fills the batch with the datagrams that have arrived, and does not wait for any.
  void read(DatagramBatch& batch) const;
  bool has_unread() const;
  // The packets that the kernel has dropped since the last call. Calls must not overlap.
  Index take_overflow();

 private:
  asio::ip::udp::socket socket_;
  int descriptor_ = -1;
  std::uint32_t overflow_ = 0;  // the kernel's count, at the last call
};

}  // namespace beamsift::io
