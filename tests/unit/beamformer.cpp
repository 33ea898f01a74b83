#include "cpu/device/backend.hpp"
#include "pipeline/core/errors.hpp"
#include "pipeline/voltage/host_beams.hpp"
#include "pipeline/voltage/memory.hpp"
#include "pipeline/voltage/producer.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/exact_array.hpp"
#include "tests/support/recording_runtime.hpp"

namespace beamsift::test {
namespace {

struct Produced {
  Outcome outcome;
  double worst_error = 0;
  Index samples = 0;  // of the tiles' cores, in all windows and beams
};

// Runs the producer as the graph would, and compares every block that a search would get.
Produced produce_beams(const ExactArray& array, const Search& search, const MemoryPlan& memory,
                       Backend& on = backend()) {
  MultibeamBuffer buffer(memory.buffer, on.make_residency(memory.buffer, memory.residency));
  const auto staging = on.make_residency(memory.producer.staging, ResidencyKind::explicit_copies);
  const auto queue = on.make_queue(memory.producer.queue_bytes);
  queue->write(queue->memory(), std::vector(memory.producer.queue_bytes, std::byte{0xff}));
  Produced produced;
  const RunHooks hooks;
  const std::unique_ptr<Producer> producer = supply_from(*array.forming, make_voltage_kernels)(
      {search, memory, buffer, pool(), hooks, produced.outcome, queue.get(), staging.get()});
  while (producer->next_stretch()) {
    while (producer->await_stripe() && buffer.hint_writing(producer->next_times())) {
      for (const Block& block : producer->fill_stripe()) {
        const Range channels = array.forming->header.reordered(search.loaded(memory, block.tile));
        {
          const MultibeamBuffer::BeamView view(buffer, block.beams.begin, block.times);
          const std::vector<const std::byte*> rows = addresses_of(view.runs());
          for (Index row = 0; row < block.spectra.size(); ++row) {
            const std::vector<float> formed =
                queue->read(reinterpret_cast<const float*>(rows[row]), channels.size());
            produced.worst_error = std::max(
                produced.worst_error, array.error_of(search.beam_read(block.beams.begin),
                                                     block.spectra.begin + row, channels, formed.data()));
            produced.samples += search.core(memory, block.tile).size();
          }
        }
        if (block.beams.end == memory.buffer.beams) buffer.release(block.next_time);
      }
    }
  }
  return produced;
}

MemoryPlan plan_beamformer(const ExactArray& array, const Search& search,
                           const BufferSettings& settings = {}) {
  return BeamformerPlanner(*array.forming).plan_memory(search, backend().limits(), settings);
}

constexpr double kMostBeamError = 0.01;

}  // namespace

TEST_CASE("formed beams agree with double precision to 1% of the noise", "[backend][voltage]") {
  const ArrayShape shape =
      GENERATE(ArrayShape{5, 2, 8, 3, 1024, 3, 2, 3, true, 2e4}, ArrayShape{1, 1, 4, 1, 16, 40, 5, 3},
               ArrayShape{1, 2, 8, 1, 32, 2, 3, 7}, ArrayShape{67, 2, 2, 70, 64, 3, 1, 2},
               ArrayShape{64, 2, 4, 64, 64, 4, 2, 2, false, 1e6},
               ArrayShape{2, 2, 8, 1, 131072, 2, 1, 1, false, 100, {}, true});
  CAPTURE(shape.antennas, shape.bits, shape.fft_size);
  const ExactArray array(shape);
  const std::shared_ptr<const Search> search = array.search();
  MemoryPlan memory = plan_beamformer(array, *search);
  CHECK(memory.buffer.written_on_device == backend().limits().has_device);
  const Produced whole = produce_beams(array, *search, memory);
  CHECK(whole.samples == array.forming->beams() * shape.spectra * array.forming->header.channels);
  CHECK(whole.worst_error < kMostBeamError);
  // Batches of two FFTs are a part of a spectrum, or of the stripe.
  memory.producer.staging.row_bytes = 2 * shape.fft_size * array.voltages->header().sample_bytes();
  CHECK(produce_beams(array, *search, memory).worst_error < kMostBeamError);

  const auto channeliser = std::make_shared<HostChanneliser>(array.forming);
  const Range channels{shape.fft_size / 2 - 3, array.forming->header.channels - 2};
  std::vector<float> formed(channels.size());
  for (const Index beam : {shape.beams - 1, array.forming->beams() - 1}) {
    const Region last{{shape.spectra - 1, shape.spectra}, channels};
    CHECK(FormedBeam(channeliser, beam)
              .read(last, {reinterpret_cast<std::byte*>(formed.data()), 0}, pool())
              .empty());
    CHECK(array.error_of(beam, shape.spectra - 1, channels, formed.data()) < kMostBeamError);
  }
}

TEST_CASE("tiles share the coarse channels that they both need, and losses are recorded",
          "[backend][voltage]") {
  // Spectrum 1 loses one FFT of three, and spectrum 4 loses two.
  const Index size = 4096;
  const ExactArray array({2,
                          1,
                          8,
                          2,
                          size,
                          3,
                          12,
                          6,
                          GENERATE(false, true),
                          100,
                          {{4 * size + 5, 4 * size + 9}, {13 * size - 1, 13 * size + 1}}});
  const std::shared_ptr<const Search> search = array.search(4);
  MemoryPlan memory = plan_beamformer(array, *search, {.tile_channels = 16384});
  REQUIRE(memory.tiles == 3);
  REQUIRE(memory.stripes_per_tile > 1);
  const Index all_bytes = Index{2} * 12 * array.voltages->header().samples * 2;
  const Produced once = produce_beams(array, *search, memory);
  CHECK(once.worst_error < kMostBeamError);
  CHECK(once.outcome.voltage_bytes == all_bytes);
  CHECK(once.outcome.holes.spectra_touched({0, 6}) == 2);
  CHECK(once.outcome.holes.spectra_lost({0, 6}, size * 3 * 12) == 1);

  memory.producer.kept_channels = 0;
  const Produced again = produce_beams(array, *search, memory);
  CHECK(again.worst_error < kMostBeamError);
  CHECK(again.outcome.voltage_bytes > all_bytes);

  array.voltages->unreadable = 5;
  const std::vector<BeamGap> gaps =
      produce_beams(array, *search, plan_beamformer(array, *search, {.tile_channels = 16384}))
          .outcome.gaps.joined();
  const auto unread = std::ranges::find(gaps, "the file could not be read here",
                                        [](const BeamGap& any) { return any.gap.reason; });
  REQUIRE(unread != gaps.end());
  CHECK(unread->gap.region.spectra == Range{0, 6});
  CHECK(unread->gap.region.channels == Range{5 * size, 6 * size});
}

TEST_CASE("on a GPU only the voltages cross the bus, with either residency", "[voltage]") {
  // The GPU's residencies, whose copies are done only when they are waited for, with the CPU's kernels.
  struct StandIn final : Backend {
    std::string name() const override { return "gpu"; }
    std::string device() const override { return "stand-in"; }
    BackendLimits limits() const override {
      return {.queues = 3, .has_device = true, .free_device_bytes = Index{1} << 30};
    }
    std::unique_ptr<Residency> make_residency(const BufferShape& shape, ResidencyKind kind) override {
      return gpu::make_residency(
          kind, shape,
          std::make_unique<RecordingRuntime>(shape.written_on_device ? beams : voltages, Index{1} << 30));
    }
    std::unique_ptr<DeviceQueue> make_queue(Index bytes) override {
      return cpu::make_backend(pool())->make_queue(bytes);
    }
    Calls beams;
    Calls voltages;
  } card;
  const ExactArray array({3, 2, 4, 2, 4096, 2, 12, 3});
  const std::shared_ptr<const Search> search = array.search();
  const ResidencyKind kind = GENERATE(ResidencyKind::explicit_copies, ResidencyKind::managed);
  MemoryPlan memory = BeamformerPlanner(*array.forming)
                          .plan_memory(*search, card.limits(), {.residency = kind, .tile_channels = 16384});
  memory.producer.staging.row_bytes = 4096 * array.voltages->header().sample_bytes();
  CHECK(produce_beams(array, *search, memory, card).worst_error < kMostBeamError);
  const auto count = [](const Calls& calls, const char* opening) {
    return std::ranges::count_if(calls, [&](const std::string& call) { return call.starts_with(opening); });
  };
  CHECK(count(card.voltages, "copy") == Index{12} * 3 * 2);
  CHECK(count(card.beams, "copy") + count(card.beams, "to host") + count(card.beams, "pinned") == 0);
  CHECK(count(card.beams, "to device") == (kind == ResidencyKind::managed ? memory.tiles * 3 : 0));
}

TEST_CASE("the beamformer and the whole buffer fit a small GPU, or are refused with the figure",
          "[voltage]") {
  struct Unread final : VoltageSource {
    const VoltageHeader& header() const override { return own; }
    bool read(Index /*channel*/, Range /*samples*/, Rows /*out*/, ThreadPool& /*pool*/) const override {
      return false;
    }
    VoltageHeader own{.start_mjd = kUnixEpochMjd,
                      .sample_s = 4096 / 856e6,
                      .centre_mhz = 1400,
                      .band_mhz = 13.375,
                      .channels = 64,
                      .antennas = 64,
                      .samples = Index{57} * 8 * 131072};
  };
  const auto source = std::make_shared<Unread>();
  const Beamforming forming(source, formed_header(source->own, {}), 8,
                            {.antennas = 64,
                             .polarisations = 2,
                             .channels = 64,
                             .beams = std::vector<Recipe::Beam>(64),
                             .calibration = std::vector(Index{64} * 2 * 64, Complex{1, 0}),
                             .times_s = {0},
                             .delays_ns = std::vector<double>(Index{64} * 64)});
  REQUIRE(forming.fft_size == 131072);
  const std::shared_ptr<const Search> search =
      drift_kind().search({forming.header, {65, {.cancel = false}}, {}, {}});
  const auto plan = [&](Index gibibytes) {
    return BeamformerPlanner(forming).plan_memory(
        *search, {.queues = 6, .has_device = true, .free_device_bytes = gibibytes << 30},
        {.host_bytes = 1024 * kMebibyte});
  };
  for (const Index gibibytes : {80, 16, 10, 7, 4}) {
    CAPTURE(gibibytes);
    const MemoryPlan memory = plan(gibibytes);
    CHECK(memory.device_bytes <= (gibibytes << 30) / 10 * 9);
    CHECK(memory.device_bytes >
          memory.buffer.ring_bytes() + memory.work_bytes() + memory.producer.queue_bytes);
    CHECK(memory.buffer.device_pages == memory.buffer.pages());
    CHECK((memory.producer.kept_channels > 0) == (gibibytes > 4));
  }
  // As `beamsift bench beamform-meerkat` plans it, on a card of 8 GB.
  const BackendLimits small{.queues = 6, .has_device = true, .free_device_bytes = Index{7} << 30};
  CHECK(BeamformerPlanner(forming, true)
            .plan_memory(*search, small, {.host_bytes = Index{32} << 30})
            .device_bytes < small.free_device_bytes);
  CHECK_THROWS_AS(plan(1), MemoryError);
}

}  // namespace beamsift::test
