#pragma once

#include "pipeline/graph/outcome.hpp"
#include "pipeline/graph/search.hpp"

namespace beamsift {

// What a producer works on. All of it outlives the producer.
struct ProducerContext {
  const Search& search;
  const MemoryPlan& memory;
  MultibeamBuffer& buffer;
  ThreadPool& pool;
  const RunHooks& hooks;
  Outcome& outcome;  // the producer writes its `spectra`, `gaps`, `stopped` and what it says of voltages
  // What MemoryPlan::producer asks for, on the buffer's worker; otherwise null.
  DeviceQueue* own_queue;
  Residency* staging;
};

// The first stage of the graph, which fills the multibeam buffer one stripe at a time, for all beams. The
// graph calls it from one thread at a time:
//
//   while (next_stretch())
//     while (await_stripe())
//       wait for the buffer to have room at next_times(), then fill_stripe()
class Producer {
 public:
  virtual ~Producer() = default;

  // Moves to the next unbroken stretch of data, and returns its first spectrum, or nothing after the last.
  // The graph starts a fresh Pass on each stretch. Blocks count spectra from its start, and gaps from the
  // observation's.
  virtual std::optional<Index> next_stretch() = 0;
  // Waits until the next stripe can be filled. Returns false if the stretch has no more.
  virtual bool await_stripe() = 0;
  // The buffer's times that the next stripe will take.
  virtual Range next_times() const = 0;
  // Fills and commits that stripe's pages, records what is missing from them, and returns the blocks that it
  // completes.
  virtual std::vector<Block> fill_stripe() = 0;
  // From any thread, after an error: ends every wait.
  virtual void cancel() {}
};

// Makes the producer for one run.
using Supply = std::function<std::unique_ptr<Producer>(const ProducerContext&)>;

// Reads sources whose length is known, tile after tile. There is one for each beam, or null for a beam with
// no data. It reads as many spectra as the search's plan has, from spectrum `first` of the sources on. The
// search ends early if it is asked to stop.
Supply supply_from(std::span<Source* const> sources, Index first = 0);

// Makes the samples of all beams together, for data whose length is known. Its regions count spectra from the
// start of the data, and channels in the input's order. Every beam has the same gaps.
class StripeFiller {
 public:
  virtual ~StripeFiller() = default;

  // Writes the region to every beam's page at the buffer's `times`, commits them, and returns the gaps in it.
  // Returns nothing, and may commit nothing, if it was stopped or cancelled meanwhile.
  virtual std::optional<std::vector<Gap>> fill(Region region, Range times) = 0;
  // Once the other stages have ended: adds what was missing from that region to the outcome's `gaps`, or to
  // its `holes` if that is no fault of the input's.
  virtual void record_losses(Region searched) = 0;
  // From any thread: makes fill() return soon.
  virtual void cancel() = 0;
};
// A producer that goes through the data as supply_from() does for sources, and has `filler` fill each stripe.
std::unique_ptr<Producer> produce_with(std::unique_ptr<StripeFiller> filler, const ProducerContext& context,
                                       Index first);

// Reads a stream, window after window, until it ends. Its memory must have been planned for a stream. Data
// that the stream sheds end a stretch, since passing them through as missing would cost as much as searching
// them.
Supply supply_from(Stream& stream);

}  // namespace beamsift
