#include "pipeline/voltage/memory.hpp"

#include "pipeline/core/errors.hpp"

namespace beamsift {
namespace {

// A batch's FFTs, weights and delays take about this much, or a 16th of the memory allowed if that is less.
// At MeerKAT's size it is two FFTs of each antenna, whose upload takes over a millisecond and so hides the
// launches. The values are judgements.
constexpr Index kBatchBytes = 272 * kMebibyte;
constexpr Index kBatchesInRoom = 16;
// On a GPU, two batches are on their way while the kernels of a third start, and those of a fourth may still
// be running. So the bus does not wait for the host.
constexpr Index kStagedBatches = 4;

}  // namespace

BeamformerStore::BeamformerStore(const Beamforming& forming, const ProducerMemory& memory, Index spectra,
                                 std::byte* base)
    : arena(base),
      batch_ffts(memory.staging.row_bytes / (forming.fft_size * forming.recording.sample_bytes())),
      kept(memory.kept_channels),
      kept_spectra(spectra),
      spectrum_floats(forming.beams() * forming.fft_size),
      batch{.steering = forming.steering(0),
            .bits = static_cast<int>(forming.recording.bits),
            .fft_size = static_cast<int>(forming.fft_size),
            .antenna_bytes = memory.staging.row_bytes,
            .incoherent = forming.has_incoherent()},
      calibration(arena.take<Complex>(batch.inputs())),
      delays_ns(arena.take<double>(batch_ffts * batch.steering.beams * batch.steering.antennas)),
      factors(arena.take<float>(batch_ffts)),
      pages(arena.take<float*>(forming.beams())),
      formed(arena.take<float>((kept > 0 ? kept * spectra : ceil_div(batch_ffts, forming.integrate)) *
                               spectrum_floats)) {
  batch.factors = factors;
  batch.fine = arena.take<Complex>(batch_ffts * batch.inputs() * forming.fft_size);
  batch.weights = arena.take<Complex>(batch_ffts * batch.weights_per_fft());
}

Index BeamformerPlanner::choose_batch(const MemoryPlan& memory, bool has_device, Index room_bytes) const {
  const VoltageBatch shape{.steering = forming_.steering(0)};
  const Index fft_bytes =
      Index{sizeof(Complex)} * (shape.inputs() * forming_.fft_size + shape.weights_per_fft());
  // The CPU gains nothing from a batch that is larger than its threads can share.
  const Index most_bytes = std::min(has_device ? kBatchBytes : kBatchBytes / 4, room_bytes / kBatchesInRoom);
  const Index most = std::max<Index>(most_bytes / fft_bytes, 1);
  // Equal batches waste least, since the GPU always transforms a whole one.
  const auto equal_part = [](Index whole, Index largest) {
    return ceil_div(whole, ceil_div(whole, largest));
  };
  const Index integrate = forming_.integrate;
  return most < integrate ? equal_part(integrate, most)
                          : integrate * equal_part(memory.buffer.stripe_spectra, most / integrate);
}

// The most coarse channels that two neighbouring tiles both need.
Index BeamformerPlanner::shared_channels(const Search& search, const MemoryPlan& memory) const {
  const auto coarse_of = [&](Index tile) { return search.loaded(memory, tile).blocks(forming_.fft_size); };
  Index most = 0;
  for (Index tile = 1; tile < memory.tiles; ++tile)
    most = std::max(most, coarse_of(tile).within(coarse_of(tile - 1)).size());
  return most;
}

MemoryPlan BeamformerPlanner::with_beamformer(MemoryPlan memory, Index spectra, bool has_device,
                                              Index room_bytes, Index kept) const {
  const Index batch_ffts = choose_batch(memory, has_device, room_bytes);
  BufferShape& staging = memory.producer.staging;
  staging.stripe_spectra = forming_.recording.antennas;
  staging.row_bytes = batch_ffts * forming_.fft_size * forming_.recording.sample_bytes();
  staging.stripes = staging.device_pages = has_device ? kStagedBatches : 1;
  if (preloaded_) {
    const Index batches = ceil_div(spectra, ceil_div(batch_ffts, forming_.integrate)) *
                          ceil_div(forming_.integrate, batch_ffts);
    staging.stripes = round_up(staging.stripes, batches);
  }
  memory.producer.kept_channels = kept;
  const BeamformerStore store(forming_, memory.producer, spectra, nullptr);
  memory.producer.queue_bytes = store.arena.bytes();

  // The host needs room for one page, to which test signals are added.
  memory.host_bytes += staging.host_bytes() + memory.buffer.page_bytes();
  if (!has_device) {
    memory.host_bytes += memory.producer.queue_bytes;
    return memory;
  }
  memory.host_bytes -= memory.buffer.host_bytes();
  memory.buffer.written_on_device = true;
  memory.buffer.device_pages = memory.buffer.pages();
  const Index fft_scratch = batch_ffts * store.batch.inputs() * forming_.fft_size * Index{sizeof(Complex)};
  memory.device_bytes = memory.buffer.device_bytes() + memory.work_bytes() + memory.producer.queue_bytes +
                        staging.device_bytes() + fft_scratch;
  return memory;
}

// The search plans for itself in ever less memory, until the beamformer fits beside it.
MemoryPlan BeamformerPlanner::plan_memory(const Search& search, const BackendLimits& limits,
                                          const BufferSettings& settings) const {
  const MemoryBudget budget = memory_budget(limits, settings);
  const Index room_bytes = limits.has_device ? budget.device_bytes : budget.host_bytes;
  const Index spectra = search.plan().header.spectra;
  BufferSettings share = settings;
  // To the search's planner the ring is host memory, whose limit is no concern if the ring goes to the GPU.
  if (limits.has_device) share.host_bytes = std::numeric_limits<Index>::max();
  std::vector<MemoryPlan> alone{search.plan_memory(limits, share, {})};
  try {
    for (;;) {
      const MemoryPlan& last = alone.back();
      MemoryPlan whole =
          with_beamformer(last, spectra, limits.has_device, room_bytes, shared_channels(search, last));
      if (fits(whole, budget)) return whole;
      share.host_bytes = last.host_bytes - 1;
      alone.push_back(search.plan_memory(limits, share, {}));
    }
  } catch (const MemoryError&) {
    // No tile is small enough to leave room for the shared coarse channels.
    MemoryPlan whole;
    for (const MemoryPlan& memory : alone) {
      whole = with_beamformer(memory, spectra, limits.has_device, room_bytes, 0);
      if (fits(whole, budget)) break;
    }
    require_within(whole, budget, "lower the FFT's size or window_s, or form fewer beams");
    return whole;
  }
}

}  // namespace beamsift
