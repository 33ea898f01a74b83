// A whole kind of search in one file: it reports each sample that is far above a stated level. Nothing else
// in the program knows of it, so this shows what a new kind must supply, and that the rest needs no edit.

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <fstream>

#include "app/commands/commands.hpp"
#include "io/formats/sigproc_writer.hpp"
#include "io/logs/records.hpp"
#include "library/machine.hpp"
#include "library/search.hpp"
#include "pipeline/cutout/excerpt.hpp"
#include "pipeline/injection/simulated_header.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/frame.hpp"

namespace beamsift::test {
namespace {

struct SpikeSettings {
  double snr = 8;
  double level = 0;
};

struct SpikeValues {
  double height = NAN;
};

class SpikePass final : public Pass {
 public:
  SpikePass(const Header& header, SpikeSettings settings, DeviceQueue& queue)
      : header_(header), settings_(settings), queue_(queue) {}

  Findings calibrate(const Block& block, BlockSamples samples, const HandOn& /*hand_on*/) override {
    const std::lock_guard lock(mutex_);
    for (Index spectrum = block.spectra.begin; const std::byte* row : addresses_of(samples.runs.front())) {
      for (Index channel = 0;
           const float sample : queue_.read(reinterpret_cast<const float*>(row), header_.channels)) {
        if (sample - settings_.level >= settings_.snr) {
          found_.push_back({.id = fmt::format("s{}c{}", spectrum, channel),
                            .reason = "one bright sample",
                            .snr = sample - settings_.level,
                            .time_s = static_cast<double>(spectrum) * header_.spectrum_s,
                            .frequency_mhz = header_.frequency_mhz(static_cast<double>(channel)),
                            .valid_fraction = 1,
                            .values = SpikeValues{sample}});
        }
        ++channel;
      }
      ++spectrum;
    }
    const Index count = block.spectra.size() * header_.channels;
    return {.samples = {.all = count, .valid = count}};
  }

  std::vector<Candidate> sift(const Block& /*block*/) override {
    const std::lock_guard lock(mutex_);
    return std::exchange(found_, {});
  }

 private:
  const Header& header_;
  SpikeSettings settings_;
  DeviceQueue& queue_;
  std::mutex mutex_;
  std::vector<Candidate> found_;
};

class SpikeSearch final : public Search {
 public:
  SpikeSearch(const SearchKind& spikes, Plan plan, SpikeSettings settings)
      : Search(spikes, settings.snr), plan_(std::move(plan)), settings_(settings) {}

  const Plan& plan() const override { return plan_; }

  // Two stripes of four spectra, and no working memory to speak of.
  MemoryPlan plan_memory(const BackendLimits& /*limits*/, const BufferSettings& /*settings*/,
                         Intake intake) const override {
    MemoryPlan memory{.core_channels = plan_.header.channels,
                      .tiles = 1,
                      .stripes_per_tile = ceil_div(plan_.header.spectra, 4),
                      .queues = 1,
                      .queue_bytes = {256}};
    memory.buffer.beams = 1;
    memory.buffer.stripe_spectra = 4;
    memory.buffer.row_bytes = plan_.header.channels * Index{sizeof(float)};
    memory.buffer.stripes = memory.buffer.device_pages = 2;
    size_store(memory, plan_.header, 256, intake.heaps);
    return memory;
  }

  std::unique_ptr<Pass> start(const MemoryPlan& /*memory*/, Queues queues) const override {
    return std::make_unique<SpikePass>(plan_.header, settings_, queues.calibrating);
  }

 private:
  Plan plan_;
  SpikeSettings settings_;
};

class SpikeKind final : public SearchKind {
 public:
  SpikeKind() : SearchKind("spike", "spikes") {}

  Fields settings_fields(SearchSettings& settings) const override {
    auto& spike = settings.of<SpikeSettings>();
    return {{"snr", &spike.snr, "sigma", kSnrBounds, "Threshold"},
            {.name = "level",
             .member = &spike.level,
             .bounds = {0, 1000},
             .help = "Of a sample with no spike",
             .chooses_search = true}};
  }
  Fields candidate_fields(Candidate& candidate) const override {
    return {{.name = "height", .member = &candidate.as<SpikeValues>().height, .steps_per_unit = 10}};
  }
  std::shared_ptr<const Search> plan(const Header& header, BeamField field,
                                     const SearchSettings& settings) const override {
    return std::make_shared<SpikeSearch>(*this, Plan(header, std::move(field), settings.masks),
                                         settings.of<SpikeSettings>());
  }
  Index lookahead(const Header& /*header*/, const SearchSettings& /*settings*/,
                  const BufferSettings& /*buffer*/) const override {
    return 4;
  }
  Cut cutout_region(const Candidate& candidate, const Header& header,
                    const SearchSettings& /*settings*/) const override {
    return cut_between(candidate.frequency_mhz, candidate.frequency_mhz, seconds_into(header, candidate.mjd),
                       header.spectrum_s, header);
  }
};

// A folder with a file of 18 spectra near 100, which has two spikes.
struct SpikeFolder {
  SpikeFolder() {
    static const SpikeKind kind;
    add_search_kind(kind);
    std::filesystem::create_directories(path);
    Frame frame(SceneSource({.header = simulated_header(18, 64, 1e6, 0.5)}));
    for (Index i = 0; float& sample : frame.samples) sample = 100 + 0.25F * static_cast<float>(i++ % 5);
    frame.samples[3 * 64 + 10] = 120.04F;
    frame.samples[17 * 64 + 63] = 150;
    io::write_sigproc(file, frame, pool());
  }
  ~SpikeFolder() { std::filesystem::remove_all(path); }

  config::Config config_with(const std::string& spike_settings) const {
    std::ofstream(path / "c.yaml") << fmt::format(
        "{{backend: {}, output: {{directory: {}}}, search: {{spike: {}}}}}", backend().name(),
        (path / "out").string(), spike_settings);
    return config::load(path / "c.yaml");
  }

  std::string text_of(const char* name) const {
    return (std::stringstream() << std::ifstream(path / name).rdbuf()).str();
  }

  // What a command prints. It must succeed.
  std::string printed_by(const std::function<int()>& command) const {
    std::fflush(stdout);
    const int kept = dup(STDOUT_FILENO);
    const int capture = open((path / "stdout").c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600);
    dup2(capture, STDOUT_FILENO);
    const int status = command();
    dup2(kept, STDOUT_FILENO);
    close(kept);
    close(capture);
    REQUIRE(status == app::kDone);
    return text_of("stdout");
  }
  std::string searched_with(const std::string& spike_settings) const {
    return printed_by(
        [&] { return app::search(config_with(spike_settings), {file}, Grouping::separate, {}); });
  }
  std::string listed(const std::string& format, const std::string& key = "kind",
                     const std::string& value = "spike") const {
    app::CandidatesOptions options{.directory = path / "out", .format = format};
    options.filter.set(key, value);
    return printed_by([&] { return app::candidates({}, options); });
  }

  std::filesystem::path path =
      std::filesystem::temp_directory_path() / fmt::format("beamsift-spikes-{}", getpid());
  std::filesystem::path file = path / "a.fil";
};

}  // namespace

TEST_CASE_METHOD(SpikeFolder, "A new kind of search is configured, searched, logged and listed",
                 "[backend][kinds]") {
  CHECK_THROWS_WITH(config_with("{level: 2000}"), Catch::Contains("search.spike.level"));
  CHECK_THAT(searched_with("{level: 100}"),
             Catch::Contains("      8.5000     8358.3867188      50.0    0  candidate"));

  const io::Json record = io::Json::parse(std::ifstream(path / "out/observations.jsonl"));
  CHECK(record.at("status") == "complete");
  CHECK(record.at("plan").at("kind") == "spike");
  CHECK(record.at("settings").at("spike") == io::Json{{"level", 100}});
  const std::string id = record.at("observation");
  const io::Json weaker = io::Json::parse(listed("jsonl", "snr", ":30"));
  CHECK(weaker.at("id") == id + "-s3c10");
  CHECK(weaker.at("kind") == "spike");
  CHECK(weaker.at("height") == 120.0);
  CHECK(weaker.at("time_s") == 1.5);
  CHECK_THAT(listed("csv"),
             Catch::Contains(",band_high_mhz,valid_fraction,group,evidence,") && Catch::EndsWith(",,150\n"));
  CHECK(listed("table", "kind", "pulse").empty());
  CHECK(std::filesystem::exists(path / "out/cutouts" / (id + "-s17c63.fil")));

  // Another setting makes another observation, whose signals are known to be repeats.
  const std::string once = listed("table");
  CHECK(std::ranges::count(once, '\n') == 3);
  searched_with("{level: 101}");
  CHECK(std::ranges::count(text_of("out/candidates.jsonl"), '\n') == 4);
  CHECK(listed("table") == once);
}

TEST_CASE_METHOD(SpikeFolder, "A new setting at its default changes no id and no record", "[kinds]") {
  const Inputs inputs({file}, {});
  const auto digest_with = [&](const std::string& spike_settings) {
    return inputs.observation(config_with(spike_settings).search).settings_digest(1);
  };
  CHECK(digest_with("{level: 100, snr: 8}") == digest_with("{level: 100}"));
  CHECK(digest_with("{level: 100, snr: 9}") != digest_with("{level: 100}"));
  // These ask for no search, so the data get a built-in one, which the spikes' settings do not concern.
  CHECK(digest_with("{snr: 9}") == digest_with("{}"));
  CHECK_FALSE(io::settings_record({}).contains("spike"));
}

TEST_CASE_METHOD(SpikeFolder, "The library searches with no output folder, and can be stopped",
                 "[backend][kinds]") {
  const config::Config config = config_with("{level: 100}");
  const Inputs inputs({file}, config.search.samples);
  std::vector<double> heights;
  const auto keep = [&](std::span<const Candidate> found) {
    for (const Candidate& candidate : found) heights.push_back(candidate.as<SpikeValues>().height);
  };
  const io::Json record = beamsift::search(&inputs, config.search, keep);
  CHECK(heights == std::vector<double>{120, 150});
  CHECK(record.at("status") == "complete");
  CHECK(record.at("candidates") == 2);
  CHECK_FALSE(std::filesystem::exists(path / "out"));

  std::stop_source stop;
  stop.request_stop();
  const io::Json stopped = beamsift::search(&inputs, config.search, keep, {{.stop = stop.get_token()}});
  CHECK(heights.size() == 2);
  CHECK(stopped.at("status") == "partial");
  CHECK(stopped.at("interrupted") == true);
  CHECK(stopped.at("observation") == record.at("observation"));
}

}  // namespace beamsift::test
