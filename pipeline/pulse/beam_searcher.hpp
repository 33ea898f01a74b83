#pragma once

// The work of one searching queue, for a fixed range of beams. Each chunk takes two steps:
//
//     search()    the first pass, up to its seeds
//     fit()       the fits, and the sightings of other beams' bursts
//
// On a GPU two threads may share those, and the first may then be MemoryPlan::lead chunks ahead. Each chunk
// is searched alone, and the first pass reads nothing that the fits change. So neither that lead nor the size
// of a block can change the result.

#include <memory>

#include "pipeline/pulse/readings.hpp"
#include "pipeline/pulse/sighter.hpp"

namespace beamsift {

class BeamSearcher {
 public:
  struct Searched {
    SearchedChunk chunk;
    std::shared_ptr<const CleanChunk> cleaned;  // null past the end of the data
    bool last = false;
    BeamSeeds seeds{};
  };

  // `queue` is its number among the searching queues. `fitting` must run on that one, and `searching` on the
  // same or on its pair. All that is passed by reference must outlive the searcher, but for the reading.
  BeamSearcher(const PulsePlan& plan, const MemoryPlan& memory, const GroupReading& reading, int queue,
               std::unique_ptr<PulseKernels> fitting, std::unique_ptr<PulseKernels> searching,
               BurstBoard& board, Crew& crew);

  // Searches the next chunk. After the last, call it with null until the result is `last`. A track that runs
  // off the end of the data still has its highest channels in the partial sums' rings.
  Searched search(std::shared_ptr<const CleanChunk> chunk, Findings& findings);
  // Takes the results of search(), in order. A chunk's bursts are sighted at most sighting_lag() calls later.
  void fit(const Searched& searched, Findings& findings);

 private:
  // This searcher's beams start at the chunk's `first_beam`. `impulses` has those of all beams.
  void append(const CleanChunk& chunk, Index first_beam, std::span<const std::vector<Blip>> impulses);
  // Copies this searcher's beams of the chunk to `arrivals_`.
  CleanChunk fetched(const CleanChunk& chunk);
  void remember(std::span<const std::vector<Blip>> impulses);

  const PulsePlan& plan_;
  GroupReading reading_;
  Range beams_;
  Index lag_;
  DeviceQueue& queue_;  // of the first pass
  // Null if the queue can read the slots. A queue on another GPU cannot, and this is then room in its own
  // memory for one chunk of its beams.
  std::int16_t* arrivals_ = nullptr;
  PulseEngine engine_;
  PulseTracker tracker_;
  BurstBoard& board_;
  Sighter sighter_;
  Index posted_ = 0;  // chunks
};

}  // namespace beamsift
