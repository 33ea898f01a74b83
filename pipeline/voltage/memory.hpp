#pragma once

// How the beamformer and the search that it feeds are cut to fit their memory.

#include "pipeline/device/arena.hpp"
#include "pipeline/graph/search.hpp"
#include "pipeline/voltage/beamforming.hpp"
#include "pipeline/voltage/kernels.hpp"

namespace beamsift {

// The memory of the beamformer's queue. It does not own the memory at `base`. With a null `base` it only
// counts bytes, in `arena`.
//
// A tile of the search needs a margin of each neighbouring coarse channel, and only whole coarse channels can
// be formed. So the latest few are kept for the next tile, with all their spectra. If there is no room for
// that, `formed` holds one batch, and shared channels are formed again.
struct BeamformerStore {
  // `spectra` is the length of the search.
  BeamformerStore(const Beamforming& forming, const ProducerMemory& memory, Index spectra, std::byte* base);

  // Where the powers of a coarse channel go, from a spectrum that counts from the start of the search.
  float* power(Index coarse, Index spectrum) const {
    return kept == 0 ? formed : formed + (coarse % kept * kept_spectra + spectrum) * spectrum_floats;
  }

  Arena arena;
  Index batch_ffts;  // the most FFTs of each antenna in one batch: whole spectra, or less than one
  Index kept;        // coarse channels
  Index kept_spectra;
  Index spectrum_floats;
  VoltageBatch batch;  // with its shape, `fine` and `weights`
  Complex* calibration;
  double* delays_ns;
  float* factors;
  float** pages;  // [beam]
  float* formed;  // [coarse channel % kept][spectrum][beam][fine channel]
};

// Plans a search of formed beams. On a GPU the whole multibeam buffer is on the device, so the tiles shrink
// until it fits there.
class BeamformerPlanner final : public ProducerPlanner {
 public:
  // `forming` must outlive this. With `preloaded`, which is for benchmarks, the host holds the voltages of a
  // whole coarse channel, and each batch of every channel comes to the same place among them.
  explicit BeamformerPlanner(const Beamforming& forming, bool preloaded = false)
      : forming_(forming), preloaded_(preloaded) {}

  MemoryPlan plan_memory(const Search& search, const BackendLimits& limits,
                         const BufferSettings& settings) const override;

 private:
  Index choose_batch(const MemoryPlan& memory, bool has_device, Index room_bytes) const;
  Index shared_channels(const Search& search, const MemoryPlan& memory) const;
  // Adds the beamformer to a plan of the search alone.
  MemoryPlan with_beamformer(MemoryPlan memory, Index spectra, bool has_device, Index room_bytes,
                             Index kept) const;

  const Beamforming& forming_;
  bool preloaded_;
};

}  // namespace beamsift
