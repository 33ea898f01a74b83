#pragma once

// The last step of the drift search. It keeps one of two fits that neighbouring tiles made of a signal, gives
// each signal its verdict, its id and its group, and links it to the same signal in earlier windows by
// `track_id`.

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "pipeline/core/candidate.hpp"
#include "pipeline/drift/verdicts/coincidence.hpp"

namespace beamsift {

// Turns the events of all tiles into one candidate for each signal and window. The plan must outlive it.
class DriftSifter {
 public:
  explicit DriftSifter(const DriftPlan& plan) : plan_(plan) {}

  // Takes one tile's events in the window of that number and first spectrum. Any thread may call it.
  void add(Index window, Index first_spectrum, const Tile& tile, std::span<const DriftEvent> events,
           ThreadPool& pool);

  // Returns, and forgets, the candidates of all windows before `end`, in order of window and then of falling
  // S/N. Those windows must get no more events.
  std::vector<Candidate> finish_before(Index end);

 private:
  struct Signal {
    Candidate candidate;
    Hit hit;
    Index first_spectrum;
    Index first_channel;        // of its tile
    bool at_seam;               // another tile may have found it too
    bool has_namesake = false;  // another signal of its tile has the same id
  };
  // The latest fit of a signal that a later window may continue. `name` is the signal's `track_id`.
  struct Chain {
    Track track;
    Index window;
    Index first_spectrum;
    std::string name;
    std::string group;
  };

  std::vector<Signal*> merge_seams(std::vector<std::vector<Signal>>& tiles) const;
  Chain& continue_chain(Index window, const Signal& signal);
  void name_groups(const std::vector<Signal*>& signals, const std::vector<Chain*>& chains) const;
  Candidate describe(Index window, Index first_spectrum, const DriftEvent& event) const;

  const DriftPlan& plan_;
  std::mutex mutex_;
  std::map<Index, std::vector<std::vector<Signal>>> windows_;  // [window][tile][signal]
  ByMiddle<Chain> chains_;
};

}  // namespace beamsift
