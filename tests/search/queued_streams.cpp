#include "app/service/daemon.hpp"
// That brings in Asio, with what it needs first.

#include <fmt/core.h>

#include <fstream>

#include "pipeline/core/errors.hpp"
#include "tests/support/catch.hpp"

namespace beamsift::test {

TEST_CASE("SPEAD observations that wait behind a failed search each get a record") {
  using Udp = io::asio::ip::udp;
  const std::filesystem::path folder =
      std::filesystem::temp_directory_path() / fmt::format("beamsift-queued-{}", getpid());
  const std::shared_ptr<void> remove_at_exit(nullptr, [&](void*) { std::filesystem::remove_all(folder); });
  io::asio::io_context events;
  const Udp::endpoint any_port(io::asio::ip::address_v4::loopback(), 0);
  Udp::socket sender(events, any_port);
  const Udp::endpoint receiver = Udp::socket(events, any_port).local_endpoint();
  const SpeadLayout layout{
      .heap = {16, 64}, .channels = 64, .clock_hz = 1000, .timestamp_step = 16, .epoch_mjd = 60000};
  const config::Config config{
      .backend = config::BackendChoice::cpu,
      .output = folder,
      .inputs = {SpeadSettings{.listen = {{"127.0.0.1", receiver.port()}}, .buffer_s = 1, .layout = layout}}};
  io::OutputFolder output(config.output);
  Machine machine(config);
  bool failed = false;
  const auto fail_once = [&](io::Status) {
    if (!std::exchange(failed, true)) throw DeviceError("it fell off the bus");
  };
  app::Daemon daemon(events, config, output, machine, {.ended = fail_once});

  // All are in the socket before the daemon runs, so it takes them in one batch.
  const auto send = [&](std::vector<io::SpeadItem> items, Index bytes) {
    items.insert(items.end(),
                 {{io::kHeapCounterId, 1}, {io::kPayloadOffsetId, 0}, {io::kPayloadLengthId, bytes}});
    std::vector<std::byte> datagram(io::spead_header_bytes(std::ssize(items)) + bytes);
    io::encode_spead_header(items, datagram.data());
    sender.send_to(io::asio::buffer(datagram), receiver);
  };
  for (const Index day : {0, 1, 2}) {
    for (Index heap = 0; heap < 4; ++heap) {
      send({{layout.items.timestamp, 86'400'000 * day + 16 * heap}, {layout.items.data, 0, false}},
           layout.heap_bytes());
    }
    send({{io::kStreamControlId, io::kStopCommand}}, 0);
  }
  CHECK_THROWS_AS(daemon.run(), DeviceError);

  std::vector<std::string> errors;
  std::ifstream log(folder / "observations.jsonl");
  for (std::string line; std::getline(log, line);) errors.push_back(io::Json::parse(line).at("error"));
  REQUIRE(errors.size() == 3);
  CHECK_THAT(errors[1], Catch::Contains("from MJD 60001.00000000 was not searched"));
  CHECK_THAT(errors[2], Catch::Contains("from MJD 60002.00000000 was not searched"));
}

}  // namespace beamsift::test
