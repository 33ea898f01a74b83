#pragma once

#include <memory>
#include <span>
#include <vector>

#include "pipeline/core/source.hpp"
#include "pipeline/drift/cadence/probe.hpp"
#include "pipeline/drift/kind.hpp"
#include "pipeline/drift/tile.hpp"

namespace beamsift {

// Measures patches of one scan on a queue. It reads and calibrates only the stretches of the band that
// they lie in, one at a time, so its memory does not grow with the band.
class Meter {
 public:
  Meter(const Scan& scan, const DriftPlan& plan, Backend& backend, KernelMakers<DriftKernels> kernels,
        ThreadPool& pool);
  ~Meter();

  // The fit of each patch in one window, [beam][patch], with that window's logged lines blanked. A beam may
  // be null.
  std::vector<std::vector<PatchFit>> measure(std::span<Source* const> beams, Range window,
                                             std::span<const Patch> patches);
  // Why some samples could not be read; empty if all could.
  const std::string& damage() const { return damage_; }

 private:
  struct Device;

  Tile tile_around(Range channels) const;
  void load(Source* beam, Range window, const Tile& tile, float* plane);
  void blank_lines(Range window);
  void fit(std::span<const Patch> patches, std::span<const Index> chosen, std::vector<PatchFit>& fits);

  const Scan& scan_;
  const DriftPlan& plan_;
  ThreadPool& pool_;
  Index stretch_channels_;
  std::unique_ptr<Device> device_;
  std::string damage_;
};

}  // namespace beamsift
