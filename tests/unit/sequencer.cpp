// Drives a SPEAD input's Sequencer with made-up packets and a made-up clock: how it divides a stream into
// observations, dates them, and counts what is lost.

#include "io/spead/sequencer.hpp"

#include <numeric>

#include "tests/support/backend.hpp"
#include "tests/support/catch.hpp"

namespace beamsift::test {
namespace {

using io::Drop;
using io::Loss;

// An input of one beam of 32 sub-bands, with a frame of 4 spectra every 0.1 s, on a clock that the test
// moves.
struct Receiver {
  Receiver() { context.pool.reserve(4); }

  // Sends those sub-bands of frame number `time`, each as a heap in one packet. `port` tells senders apart.
  void send(Index time, Range sub_bands = {0, 32}, int port = 1, Index bytes = 8) {
    for (Index sub_band = sub_bands.begin; sub_band < sub_bands.end; ++sub_band) {
      const SpeadLayout::Items ids;
      deliver({{ids.timestamp, (1000 + 100 * time) & io::kMaxItemValue},
               {ids.channel, 2 * sub_band},
               {ids.data, 0, false}},
              bytes, port);
    }
  }
  void stop(int port = 1) { deliver({{io::kStreamControlId, io::kStopCommand}}, 0, port); }
  void deliver(std::vector<io::SpeadItem> items, Index bytes, int port) {
    items.insert(items.end(),
                 {{io::kHeapCounterId, 1}, {io::kPayloadOffsetId, 0}, {io::kPayloadLengthId, bytes}});
    if (bytes != 8) items.push_back({io::kHeapSizeId, bytes});
    std::vector<std::byte> datagram(io::spead_header_bytes(std::ssize(items)) + bytes);
    io::encode_spead_header(items, datagram.data());
    sequencer.add({.port = port}, datagram, now);
  }
  void pass(Index milliseconds) {
    for (Index i = 0; i < milliseconds; i += 10) sequencer.tick(now += std::chrono::milliseconds(10));
  }
  // The frames of each observation. All observations must have ended.
  std::vector<Index> lengths() const {
    std::vector<Index> frames;
    for (const auto& feed : feeds) {
      REQUIRE(feed->end_report().traffic.has_value());
      frames.push_back(feed->await(kOpenEnded).spectra / 4);
    }
    return frames;
  }
  Index dropped(Drop reason) const { return context.traffic.packets_dropped[reason]; }
  Index lost(Loss reason) const { return context.traffic.heaps_lost[reason]; }

  io::SpeadContext context{
      .settings = {.layout = {.heap = {4, 2},
                              .channels = 64,
                              .clock_hz = 1000,
                              .timestamp_step = 100,
                              .epoch_mjd = kUnixEpochMjd}},
      .began = [this](auto feed) { feeds.push_back(std::move(feed)); },
      .mjd_at = [](Instant moment) { return 61000 + seconds_between({}, moment) / kDaySeconds; }};
  std::vector<std::shared_ptr<io::Feed>> feeds;
  io::Sequencer sequencer{context};
  Instant now = Instant{} + std::chrono::hours(1);
};

using Lengths = std::vector<Index>;

}  // namespace

TEST_CASE("a frame waits for a missing heap, but not for long") {
  Receiver receiver;
  receiver.send(0, {2, 32});
  receiver.pass(1000);
  receiver.send(1);
  receiver.send(0, {0, 1});
  receiver.pass(240);
  CHECK(receiver.feeds.empty());
  receiver.pass(20);
  REQUIRE(receiver.feeds.size() == 1);
  CHECK(receiver.feeds[0]->await(8).spectra == 8);
  receiver.send(0, {0, 3});
  receiver.send(2);
  CHECK(receiver.feeds[0]->await(12).spectra == 12);
  CHECK((receiver.lost(Loss::network) == 1 && receiver.dropped(Drop::late) == 1 &&
         receiver.dropped(Drop::duplicate) == 2));
}

TEST_CASE("an observation starts at its earliest frame, though a later one comes first") {
  Receiver receiver;
  for (const Index time : {2, 0, 1}) receiver.send(time);
  receiver.stop();
  CHECK(receiver.lengths() == Lengths{3});
  CHECK(receiver.feeds[0]->headers()[0].start_mjd == kUnixEpochMjd + 1 / kDaySeconds);
  CHECK(receiver.lost(Loss::network) == 0);
}

TEST_CASE("a short outage is loss, and a long one or a jump starts another observation") {
  const auto [jump, pause_ms, lengths, lost] =
      GENERATE(std::tuple(30, 3000, Lengths{40}, 30 * 32), std::tuple(110, 11000, Lengths{5, 5}, 0),
               std::tuple(5000, 0, Lengths{5, 5}, 0), std::tuple(-5, 0, Lengths{5, 5}, 0));
  Receiver receiver;
  for (Index time = 0; time < 10; ++time) {
    if (time == 5) receiver.pass(pause_ms);
    receiver.send(time + (time < 5 ? 0 : jump));
    receiver.pass(100);
  }
  receiver.pass(11000);
  CHECK(receiver.lengths() == lengths);
  CHECK(receiver.lost(Loss::network) == lost);
  CHECK(std::ranges::count(receiver.context.traffic.packets_dropped.values, 0) == io::kDropNames.size());
}

TEST_CASE("an observation lasts until all its senders have stopped, and stragglers start none") {
  Receiver receiver;
  for (Index time = 0; time < 6; ++time) {
    if (time < 3) receiver.send(time, {0, 16}, 1);
    if (time == 3) receiver.stop(1);
    receiver.send(time, {16, 32}, 2);
    receiver.pass(500);
  }
  receiver.stop(2);
  CHECK(receiver.lengths() == Lengths{6});
  receiver.send(5, {0, 3});
  receiver.stop(2);
  receiver.pass(11000);
  CHECK((receiver.feeds.size() == 1 && receiver.dropped(Drop::stray) == 3 &&
         receiver.lost(Loss::network) == 48));
}

TEST_CASE("a stop from elsewhere ends an observation only if its heaps end too") {
  Receiver receiver;
  receiver.send(0);
  receiver.stop(9);
  receiver.send(1);
  receiver.pass(1000);
  receiver.send(2);
  receiver.stop(9);
  receiver.pass(300);
  CHECK(receiver.lengths() == Lengths{3});
}

TEST_CASE("a sender that lags, or keeps another time, costs only its own heaps") {
  const Index lag = GENERATE(3, 1000, -1000);
  Receiver receiver;
  for (Index time = 0; time < 20; ++time) {
    receiver.send(2000 + time, {0, 16}, 1);
    receiver.pass(50);
    // The lagging sender's first heaps are on time, so that its sub-bands are known to the observation.
    if (time == 0 && lag == 3) receiver.send(2000, {16, 32}, 2);
    if (time > 3) receiver.send(2000 + time - lag, {16, 32}, 2);
    receiver.pass(350);
  }
  receiver.send(2020, {0, 16}, 1);
  receiver.sequencer.end(io::Sequencer::End::finished, receiver.now);
  CHECK(receiver.lengths() == Lengths{21});
  CHECK(receiver.dropped(lag == 3 ? Drop::late : Drop::stray) == Index{16} * 16);
}

TEST_CASE("timestamps are followed across their wrap, until the epoch changes") {
  const Index last = (io::kMaxItemValue - 1000) / 100;
  Receiver receiver;
  for (const Index time : {-2, -1, 1, 0, 2}) receiver.send(last + time);
  receiver.stop();
  receiver.send(last + 864'000);
  receiver.sequencer.relabel({.epoch_mjd = 60000, .source = "B"});
  receiver.send(0);
  receiver.stop();
  CHECK(receiver.lengths() == Lengths{5, 1, 1});
  const auto start_mjd = [&](Index observation) {
    return receiver.feeds[observation]->headers()[0].start_mjd;
  };
  CHECK_THAT(start_mjd(1) - start_mjd(0), near(1, 1e-5));
  CHECK((start_mjd(2) == 60000 + 1 / kDaySeconds && receiver.feeds[2]->headers()[0].source == "B"));
}

TEST_CASE("only an observation whose senders have all stopped ends without an error") {
  const Index stops = GENERATE(0, 1, 2);
  Receiver receiver;
  for (const Index time : {0, 1}) {
    receiver.send(time, {0, 16}, 0);
    receiver.send(time, {16, 32}, 1);
  }
  for (int port = 0; port < stops; ++port) receiver.stop(port);
  receiver.pass(11000);
  REQUIRE(receiver.lengths() == Lengths{2});
  CHECK(receiver.feeds[0]->end_report().errors.empty() == (stops == 2));
}

TEST_CASE("a new pointing starts an observation, and a new name waits for one") {
  Receiver receiver;
  receiver.send(0);
  receiver.pass(300);
  receiver.sequencer.relabel({.epoch_mjd = kUnixEpochMjd, .source = "B"});
  receiver.send(1);
  receiver.sequencer.relabel({.epoch_mjd = kUnixEpochMjd, .source = "B", .ra_deg = 10, .dec_deg = -20});
  receiver.send(2);
  receiver.stop();
  REQUIRE(receiver.lengths() == Lengths{2, 1});
  CHECK_FALSE(receiver.feeds[0]->headers()[0].ra_deg);
  CHECK((receiver.feeds[1]->headers()[0].ra_deg == 10 && receiver.feeds[1]->headers()[0].dec_deg == -20));
}

TEST_CASE("a live stream has the right date however often it has wrapped, and a replay keeps its own") {
  const Index wraps = GENERATE(0, 1, 40);
  const Index timestamp = Index{1} << 40;
  SpeadLayout layout{.epoch_mjd = 61000};
  const auto days = [&](Index ticks) { return static_cast<double>(ticks) / layout.clock_hz / kDaySeconds; };
  const double observed = 61000 + days(timestamp + (wraps << 48));
  const auto dating = [&](double delay_s) {
    return io::date_observation(layout, timestamp, 48, observed + (layout.heap_s() + delay_s) / kDaySeconds);
  };
  for (const double delay_s : {-5, 0, 5}) {
    CHECK_THAT(dating(delay_s).epoch_mjd + days(timestamp), near(observed, 1e-10));
    CHECK_FALSE(dating(delay_s).age_s);
  }
  CHECK((dating(3600).epoch_mjd == 61000 && dating(3600).age_s));
  layout.epoch_mjd.reset();
  CHECK_THAT(dating(0).epoch_mjd + days(timestamp), near(observed, 1e-10));
}

TEST_CASE("without an epoch, timestamps that are Unix time are believed") {
  const SpeadLayout milliseconds{.clock_hz = 1000, .timestamp_step = 100};
  CHECK(io::date_observation(milliseconds, 1'700'000'000'000, 48, 61000).epoch_mjd == kUnixEpochMjd);
}

TEST_CASE("a receiver is deaf only while many packets come and none fits") {
  Receiver receiver;
  const auto deaf_after = [&](Range sub_bands, Index milliseconds) {
    receiver.send(0, sub_bands);
    receiver.pass(milliseconds);
    return receiver.sequencer.deaf(receiver.now);
  };
  CHECK_FALSE(deaf_after({32, 35}, 1000));
  CHECK(deaf_after({32, 64}, 0));
  CHECK_FALSE(deaf_after({0, 1}, 0));
  CHECK_FALSE(deaf_after({32, 64}, 200));
  CHECK(deaf_after({32, 64}, 1000));
  CHECK_FALSE(deaf_after({0, 0}, 11000));
}

TEST_CASE("short heaps are counted, unless they are the last") {
  Receiver receiver;
  for (Index time = 0; time < 4; ++time) receiver.send(time, {0, 32}, 1, time % 2 == 1 ? 4 : 8);
  receiver.stop();
  CHECK(receiver.feeds[0]->await(kOpenEnded).spectra == 14);
  CHECK(receiver.lost(Loss::cut_short) == 32);
}

TEST_CASE("when a search gives up, its heaps count as shed and another observation soon starts") {
  Receiver receiver;
  for (Index time = 0; time < 150; ++time) {
    if (time == 10) receiver.feeds.at(0)->close({});
    receiver.send(time);
    receiver.pass(100);
  }
  receiver.stop();
  CHECK(receiver.lengths() == Lengths{112, 38});
  CHECK(receiver.lost(Loss::shed) == Index{102} * 32);
}

TEST_CASE("every packet is accounted for, whatever the order of timestamps") {
  Random random(1);
  for (int round = 0; round < 40; ++round) {
    Receiver receiver;
    Index heaps = 0;
    for (Index step = 0, time = 50; step < 100; ++step) {
      time =
          std::max<Index>(time + (random.chance(0.05) ? random.integer(-50, 200) : random.integer(-1, 2)), 0);
      const Range sub_bands{random.integer(0, 15), random.integer(16, 32)};
      receiver.send(time, sub_bands);
      heaps += sub_bands.size();
      if (random.chance(0.02)) receiver.stop();
      receiver.pass(random.integer(0, 150));
    }
    receiver.sequencer.end(io::Sequencer::End::finished, receiver.now);
    const io::PacketTraffic& traffic = receiver.context.traffic;
    const auto& drops = traffic.packets_dropped.values;
    CHECK(traffic.heaps_expected - receiver.lost(Loss::network) ==
          heaps - std::accumulate(drops.begin(), drops.end(), Index{0}));
    const Lengths lengths = receiver.lengths();
    CHECK(32 * std::accumulate(lengths.begin(), lengths.end(), Index{0}) == traffic.heaps_expected);
  }
}

TEST_CASE("addresses and subnets are read in both families") {
  CHECK(Address::parse("[::1]:80")->host == "::1");
  CHECK(Address::parse("[::1]:80")->text() == "[::1]:80");
  CHECK(Address::parse("node-3:65535")->port == 65535);
  for (const char* text : {"7100", ":7100", "::1:80", "a:", "a:65536", "a:-1", "a:1 ", "tcp://a:1"})
    CHECK_FALSE(Address::parse(text));
  for (const char* text : {"", "1.2.3", "1.2.3.4/33", "1.2.3.4/", "::/129", "localhost"})
    CHECK_FALSE(Subnet::parse(text));
  const auto within = [](const char* subnet, const char* host) {
    return Subnet::parse(subnet)->contains(Subnet::parse(host)->prefix);
  };
  CHECK((within("10.8.0.0/13", "10.15.255.255") && !within("10.8.0.0/13", "10.16.0.0")));
  CHECK((within("0.0.0.0/0", "1.2.3.4") && !within("0.0.0.0/0", "::1") && !within("1.2.3.4", "1.2.3.5")));
  CHECK((within("fd00::/8", "fd12::1") && !within("fd00::/8", "fe00::1")));
}

}  // namespace beamsift::test
