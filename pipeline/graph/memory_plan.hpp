#pragma once

#include "pipeline/core/stream.hpp"
#include "pipeline/device/backend.hpp"

namespace beamsift {

// How a search is cut to fit its memory. Nothing here changes the result, and nothing grows with
// the length of the observation, nor in the drift search with the width of its band.
//
// A file's tiles pass through the ring one after another, each with all its spectra, so overlapping windows
// share the samples that they have in common.
struct MemoryPlan {
  Index core_channels = 0;
  Index tiles = 0;
  Index stripes_per_tile = 0;
  Index block_beams = 1;
  BufferShape buffer;
  ResidencyKind residency = ResidencyKind::explicit_copies;
  int queues = 0;     // that search; one more calibrates
  Index workers = 1;  // that the queues are dealt to; the first also has the ring and calibrates
  Index slots = 1;    // for calibrated samples
  HeapShape heaps;
  Index store_bytes = 0;
  Index calibrating_bytes = 0;  // the store, and then room to put heaps in order
  Index workspace_bytes = 0;
  Index queue_bytes = 0;  // the workspace, and then room for its beams' span from the first worker
  Index host_bytes = 0;
  Index device_bytes = 0;

  // On the first worker.
  Index work_bytes() const { return calibrating_bytes + ceil_div(queues, workers) * queue_bytes; }
  // If not, one thread calibrates and searches in turn.
  bool overlaps() const { return device_bytes > 0; }
  Index beam_groups() const { return ceil_div(buffer.beams, block_beams); }
  Range beams_of(Index group) const {
    return Range{group, group + 1}.scaled(block_beams).within({0, buffer.beams});
  }
  // The buffer's time for a spectrum of a tile.
  Index ring_time(Index tile, Index spectrum) const {
    return tile * stripes_per_tile * buffer.stripe_spectra + spectrum;
  }
};

// How the samples reach the ring.
struct Intake {
  enum class Kind {
    files,
    preloaded,  // for benchmarks, which start from samples in host memory
    stream,
  };
  Kind kind = Kind::files;
  HeapShape heaps;
};

struct MemoryBudget {
  Index host_bytes = 0;
  Index device_bytes = 0;
  Index stream_bytes = 0;
};

MemoryBudget memory_budget(const BackendLimits& limits, const BufferSettings& settings);

// These help a search to plan. fits() and require_within() go by `host_bytes` and `device_bytes`; the second
// throws MemoryError with the figure, and with `remedy`, which says what else the user could change.
bool fits(const MemoryPlan& memory, const MemoryBudget& budget);
void require_within(const MemoryPlan& memory, const MemoryBudget& budget, const char* remedy);
// Sets the memory of the calibrating queue: `store_bytes` for the search, and what the graph needs after
// that.
void size_store(MemoryPlan& memory, const Header& header, Index store_bytes, HeapShape heaps);
// As "in 12 MiB of host memory".
std::string memory_text(const MemoryPlan& memory);

// All the host's memory.
Index machine_bytes();

}  // namespace beamsift
