// The two parts that let several threads read one SPEAD socket: the merging of their batches, and the copies
// that each is left to make.

#include <numeric>
#include <thread>

#include "io/spead/arrival_order.hpp"
#include "io/spead/deferred_copies.hpp"
#include "io/spead/timeline.hpp"
#include "tests/support/backend.hpp"
#include "tests/support/catch.hpp"

namespace beamsift::test {

TEST_CASE("datagrams that several threads read are taken in each socket's order") {
  constexpr Index kThreads = 4;
  constexpr Index kDatagrams = 20000;
  std::array<std::atomic<Index>, 2> next{};  // a socket's queue is the numbers from here on
  std::array<std::vector<Index>, 2> taken;
  io::ArrivalOrder order(kThreads, [&](const io::Datagram& datagram, Instant) {
    taken.at(datagram.sender.socket).push_back(datagram.arrived_ns);
  });
  const auto read_all = [&](Index thread) {
    std::vector<io::Datagram> batch;
    for (Index turn = thread; next[0] < kDatagrams || next[1] < kDatagrams; ++turn) {
      const int socket = turn % 3 == 0 ? 1 : 0;
      order.begin_read(thread, socket);
      batch.clear();
      for (Index i = 0; i < turn % 17; ++i) {
        if (const Index number = next.at(socket)++; number < kDatagrams)
          batch.push_back({{.socket = socket}, {}, number});
        if (i % 8 == 0) std::this_thread::yield();
      }
      order.end_read(thread, batch);
    }
  };
  {
    std::vector<std::jthread> threads(kThreads);
    for (Index thread = 0; thread < kThreads; ++thread) threads[thread] = std::jthread(read_all, thread);
  }
  std::vector<Index> all(kDatagrams);
  std::iota(all.begin(), all.end(), 0);
  CHECK((taken[0] == all));
  CHECK((taken[1] == all));
  CHECK(!order.oldest_read());
}

TEST_CASE("a read waits for no other socket, and a failure leaves nothing behind") {
  Index taken = 0;
  io::ArrivalOrder order(2, [&](const io::Datagram& datagram, Instant) {
    if (datagram.arrived_ns == 2) throw std::bad_alloc();
    ++taken;
  });
  const std::vector<io::Datagram> batch{{.arrived_ns = 1}, {.arrived_ns = 2}, {.arrived_ns = 3}};
  order.begin_read(0, 7);
  order.begin_read(1, 8);
  CHECK_THROWS_AS(order.end_read(1, batch), std::bad_alloc);
  CHECK(taken == 1);
  CHECK(order.oldest_read().has_value());
  order.end_read(0, {});
  CHECK(!order.oldest_read());
}

TEST_CASE("a copy waits for its own buffer's turn, unless it is from other memory") {
  const std::array from{std::byte{1}, std::byte{2}, std::byte{3}};
  std::array<std::byte, 3> to{};
  io::DeferredCopies copies;
  copies.add_buffer(std::span(from).subspan(0, 1));
  copies.add_buffer(std::span(from).subspan(1, 1));
  for (std::size_t i = 0; i < from.size(); ++i) copies.copy(std::span(from).subspan(i, 1), &to.at(i));
  CHECK((to == std::array{std::byte{0}, std::byte{0}, std::byte{3}}));
  copies.finish(1);
  CHECK((to == std::array{std::byte{0}, std::byte{2}, std::byte{3}}));
  to[1] = {};
  copies.finish_all();
  CHECK((to == std::array{std::byte{1}, std::byte{0}, std::byte{3}}));
}

TEST_CASE("a frame reaches the search with the samples that a reading thread has yet to copy") {
  std::shared_ptr<io::Feed> feed;
  io::SpeadContext context{.settings = {.buffer_s = 0, .layout = {.heap = {4, 2}, .channels = 2}},
                           .began = [&](auto began) { feed = std::move(began); }};
  context.pool.reserve(4);
  const std::vector<std::byte> samples(8, std::byte{5});
  context.copies.add_buffer(samples);
  io::Timeline timeline(context, 0, kUnixEpochMjd);
  REQUIRE(!timeline.place({.samples = samples}, {}));
  timeline.end({}, {});

  std::vector<std::byte> read(8);
  REQUIRE(feed->await(4).spectra == 4);
  CHECK(feed->read(0, {{0, 4}, {0, 2}}, {read.data(), 2}, pool()).gaps.empty());
  CHECK((read == samples));
  feed->close({});
}

}  // namespace beamsift::test
