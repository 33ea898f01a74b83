#pragma once

#include <vector>

#include "pipeline/core/stream.hpp"
#include "pipeline/device/backend.hpp"

namespace beamsift {

class Search;

// The memory of a producer that computes its samples on the back end, as the beamformer does.
struct ProducerMemory {
  Index queue_bytes = 0;  // of its own device queue; 0 if it needs none
  BufferShape staging;    // the pages through which its input reaches the device
  // How many coarse channels it keeps from one tile to the next, so that it computes each only once.
  Index kept_channels = 0;
};

// How a search is cut to fit its memory. Search::plan_memory() makes it, and the graph allocates what it
// says. Nothing here changes the result, and nothing grows with the length of the observation.
//
// A file's tiles pass through the buffer one after another, each with all its spectra, so overlapping windows
// share the samples that they have in common. The back end's memory is laid out like this:
//
//   the calibrating queue:  | store: the search's slots and scratch | room to put heaps in order |
//   each searching queue:   | workspace | room for samples that are fetched from the first GPU |
struct MemoryPlan {
  Index core_channels = 0;  // the channels whose signals one tile reports
  Index tiles = 0;
  Index stripes_per_tile = 0;  // of the buffer, for the whole length of the data
  Index block_beams = 1;       // the beams in one block
  BufferShape buffer;
  ResidencyKind residency = ResidencyKind::explicit_copies;
  int queues = 0;  // the searching queues; one more calibrates
  // Whether another queue assists the calibrating one, in that one's memory. It has the number `queues`, and
  // takes tasks as the searching queues do.
  bool assisted = false;
  // Queues that have no thread. The calibrating stage starts work on them, in its own memory, and goes on.
  Index side_queues = 0;
  // If this is not 0, each searching queue has a pair, which works in the same memory, and may be so many
  // steps ahead. The pairs take tasks too.
  Index lead = 0;
  // The number of GPUs that the searching queues are spread over. The first also has the buffer and the
  // calibrating queue.
  Index workers = 1;
  // A slot is room for the calibrated samples of all beams of one tile and window, while they wait to be
  // searched.
  Index slots = 1;
  // Whether each block is finished before the next is searched. A stream's next block may be long in coming.
  bool prompt = false;

  HeapShape heaps;
  Index store_bytes = 0;           // the store, as drawn above
  Index calibrating_bytes = 0;     // all of the calibrating queue's memory
  std::vector<Index> queue_bytes;  // all of each searching queue's memory
  // The totals, which must fit the budget. `device_bytes` is for one GPU, and is 0 on the CPU.
  Index host_bytes = 0;
  Index device_bytes = 0;
  ProducerMemory producer;

  // The memory of the calibrating queue, and of the searching queues of the GPU whose queues have the most.
  Index work_bytes() const;
  // The queues that take tasks are numbered: the searching ones, the assisting one, and the pairs.
  int pair_of(int queue) const { return queues + (assisted ? 1 : 0) + queue; }
  int task_queues() const { return pair_of(lead > 0 ? queues : 0); }
  // Whether the searching queues run beside the calibrating one. If not, one thread calibrates and searches
  // in turn.
  bool overlaps() const { return device_bytes > 0; }
  // One tile and window is read as beam_groups() blocks, of up to `block_beams` beams each. beams_of() gives
  // one such block's beams, as places in the buffer.
  Index beam_groups() const { return ceil_div(buffer.beams, block_beams); }
  Range beams_of(Index group) const {
    return Range{group, group + 1}.scaled(block_beams).within({0, buffer.beams});
  }
  // The buffer's time for a spectrum of a tile.
  Index ring_time(Index tile, Index spectrum) const {
    return tile * stripes_per_tile * buffer.stripe_spectra + spectrum;
  }
};

// Plans a search's memory together with that of a producer that needs some of its own.
class ProducerPlanner {
 public:
  virtual ~ProducerPlanner() = default;
  // As Search::plan_memory(), which it calls.
  virtual MemoryPlan plan_memory(const Search& search, const BackendLimits& limits,
                                 const BufferSettings& settings) const = 0;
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
  const ProducerPlanner* planner = nullptr;  // if there is one, DividedSearch asks it for the memory plan
};

// Amounts of the three kinds of memory that searches share.
struct MemoryBudget {
  Index host_bytes = 0;
  Index device_bytes = 0;
  Index stream_bytes = 0;  // of the host, for samples that streams hold until they are searched
};

// What the settings allow. By default that is half of the host's memory, and a quarter more for streams. On a
// GPU it is at most nine tenths of what is free, which leaves room for the driver. These shares are
// judgements.
MemoryBudget memory_budget(const BackendLimits& limits, const BufferSettings& settings);

// Whether the plan's `host_bytes` and `device_bytes` are within the budget. If they are not, require_within()
// throws MemoryError. Its message gives the memory needed, and `remedy`, which says what else the user could
// change.
bool fits(const MemoryPlan& memory, const MemoryBudget& budget);
void require_within(const MemoryPlan& memory, const MemoryBudget& budget, const char* remedy);
// Sets the memory of the calibrating queue: `store_bytes` for the search, and after that the room in which
// HeapOrder puts `heaps` in order.
void size_store(MemoryPlan& memory, const Header& header, Index store_bytes, HeapShape heaps);
// The plan's memory in words for the user, such as "in 12 MiB of host memory".
std::string memory_text(const MemoryPlan& memory);

// The size of the host's physical memory.
Index machine_bytes();

}  // namespace beamsift
