#pragma once

#include "pipeline/core/stream.hpp"
#include "pipeline/device/backend.hpp"

namespace beamsift {

// How a search is cut to fit its memory. Search::plan_memory() makes it, and the graph allocates what it
// says. Nothing here changes the result, and nothing grows with the length of the observation.
//
// A file's tiles pass through the buffer one after another, each with all its spectra, so overlapping windows
// share the samples that they have in common. The back end's memory is laid out like this:
//
//   the calibrating queue:  | store: the search's slots and scratch | room to put heaps in order |
//   each searching queue:   | workspace | room for samples that are fetched from the first card |
struct MemoryPlan {
  Index core_channels = 0;  // the channels whose signals one tile reports
  Index tiles = 0;
  Index stripes_per_tile = 0;  // of the buffer, for the whole length of the data
  Index block_beams = 1;       // the beams in one block
  BufferShape buffer;
  ResidencyKind residency = ResidencyKind::explicit_copies;
  int queues = 0;  // the searching queues; one more calibrates
  Index workers =
      1;            // the cards that those queues are dealt to; the first also has the buffer, and calibrates
  Index slots = 1;  // how many blocks' calibrated samples can wait to be searched
  HeapShape heaps;
  Index store_bytes = 0;
  Index calibrating_bytes = 0;  // all of the calibrating queue's memory
  Index workspace_bytes = 0;
  Index queue_bytes = 0;  // all of one searching queue's memory
  // The totals, which must fit the budget. The second is for one card, and is 0 on the CPU.
  Index host_bytes = 0;
  Index device_bytes = 0;

  // The memory of all the queues on the first card.
  Index work_bytes() const { return calibrating_bytes + ceil_div(queues, workers) * queue_bytes; }
  // Whether the searching queues run beside the calibrating one. If not, one thread calibrates and searches
  // in turn.
  bool overlaps() const { return device_bytes > 0; }
  // The blocks that one tile and window make, and the places in the buffer of each one's beams.
  Index beam_groups() const { return ceil_div(buffer.beams, block_beams); }
  Range beams_of(Index group) const {
    return Range{group, group + 1}.scaled(block_beams).within({0, buffer.beams});
  }
  // The buffer's time for a spectrum of a tile.
  Index ring_time(Index tile, Index spectrum) const {
    return tile * stripes_per_tile * buffer.stripe_spectra + spectrum;
  }
};

// How the samples reach the buffer.
struct Intake {
  enum class Kind {
    files,
    preloaded,  // for benchmarks, which start from samples in host memory
    stream,
  };
  Kind kind = Kind::files;
  HeapShape heaps;
};

// Amounts of the three kinds of memory that searches share.
struct MemoryBudget {
  Index host_bytes = 0;
  Index device_bytes = 0;
  Index stream_bytes = 0;  // of the host, for samples that streams hold until they are searched
};

// What the settings allow. By default that is half of the host's memory, and a quarter more for streams. On
// the card it is at most nine tenths of what is free, which leaves room for the driver. These shares are
// judgements.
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
