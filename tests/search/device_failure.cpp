#include <fmt/core.h>

#include <fstream>

#include "app/service/daemon.hpp"
#include "io/formats/sigproc_writer.hpp"
#include "pipeline/core/errors.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/frame.hpp"

namespace beamsift::test {
namespace {

// A back end whose card fails at an upload.
class FailingBackend final : public Backend {
 public:
  FailingBackend(std::unique_ptr<Backend> sound, Index uploads)
      : sound_(std::move(sound)), uploads_left_(uploads) {}

  std::string name() const override { return sound_->name(); }
  std::string device() const override { return sound_->device(); }
  BackendLimits limits() const override { return sound_->limits(); }
  std::unique_ptr<DeviceQueue> make_queue(Index bytes) override { return sound_->make_queue(bytes); }
  std::unique_ptr<Residency> make_residency(const BufferShape& shape, ResidencyKind kind) override {
    return std::make_unique<Failing>(sound_->make_residency(shape, kind), uploads_left_);
  }

 private:
  struct Failing final : Residency {
    Failing(std::unique_ptr<Residency> inner, std::atomic<Index>& count)
        : sound(std::move(inner)), left(count) {}
    std::byte* host_page(Index page) override { return sound->host_page(page); }
    std::byte* device_page(Index page, Index slot) override { return sound->device_page(page, slot); }
    void prepare_write(Index page) override { sound->prepare_write(page); }
    void load(Index page, Index slot, PageExtent extent) override { sound->load(page, slot, extent); }
    void evict(Index page) override { sound->evict(page); }
    double wait(Index page) override {
      if (--left < 0) throw DeviceError("GPU error while waiting for samples: it fell off the bus");
      return sound->wait(page);
    }
    std::unique_ptr<Residency> sound;
    std::atomic<Index>& left;
  };

  std::unique_ptr<Backend> sound_;
  std::atomic<Index> uploads_left_;
};

std::vector<io::Json> log_lines(const std::filesystem::path& path) {
  std::vector<io::Json> lines;
  std::ifstream in(path);
  for (std::string line; std::getline(in, line);) lines.push_back(io::Json::parse(line));
  return lines;
}

}  // namespace

TEST_CASE("a failed GPU stops the daemon, and a restart redoes the work", "[backend][streams]") {
  const std::filesystem::path folder =
      std::filesystem::temp_directory_path() / fmt::format("beamsift-{}", getpid());
  const std::shared_ptr<void> remove_at_exit(nullptr, [&](void*) { std::filesystem::remove_all(folder); });
  std::filesystem::create_directories(folder / "in");
  Scene scene{.header = simulated_header(400, 2048, 2.8, 18.25)};
  scene.tones = {tone_at(scene.header, 500, 1, 200)};
  SceneSource source(scene);
  io::write_sigproc(folder / "in/a.fil", source, pool());

  const auto serve = [&](const char* logs, Index uploads) {
    const config::Config config{
        .backend = config::BackendChoice::cpu,
        .output = folder / logs,
        .search = settings_with(DriftSettings{.max_rate_hz_s = 1, .window_s = 140}),
        .inputs = {WatchSettings{folder / "in", 0}, PipeSettings{Address{"127.0.0.1", 0}}}};
    io::asio::io_context events;
    io::OutputFolder output(config.output);
    Machine machine(config, [&](ThreadPool& threads) {
      return std::make_unique<FailingBackend>(make_backend(threads), uploads);
    });
    std::optional<app::Daemon> daemon;
    const auto ended = [&](io::Status status) {
      if (status == io::Status::complete) io::asio::post(events, [&] { daemon->stop(); });
    };
    daemon.emplace(events, config, output, machine, app::Job{.ended = ended});
    daemon->run();
  };
  serve("sound", kOpenEnded);
  const std::vector<io::Json> undisturbed = log_lines(folder / "sound/candidates.jsonl");
  REQUIRE(undisturbed.size() == 99);

  CHECK_THROWS_AS(serve("out", 100), DeviceError);
  const io::Json failure = log_lines(folder / "out/observations.jsonl").at(0);
  CHECK((failure.at("status") == "failed" && failure.at("interrupted") == true));
  CHECK(failure.value("error", "").ends_with("it fell off the bus"));
  CHECK(Range{1, 99}.contains(std::ssize(log_lines(folder / "out/candidates.jsonl"))));
  serve("out", kOpenEnded);
  CHECK((log_lines(folder / "out/candidates.jsonl") == undisturbed));
}

}  // namespace beamsift::test
