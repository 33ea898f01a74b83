#pragma once

#include "app/service/folder_searches.hpp"
#include "io/sources/beam_gathering.hpp"
#include "io/watched_folder.hpp"

namespace beamsift::app {

// Turns the files of a watched folder into observations:
//
//   finished files -> pieces (the beams of one stretch of time) -> runs (pieces that continue each other)
//
// A piece waits for its other beams, and a run for its next piece: for `wait_s`, and for as long as such a
// file is being written. A run that keeps growing is searched while it grows.
class FolderInput {
 public:
  // Creates the folder if it is missing. Throws UsageError if it never can.
  FolderInput(const WatchSettings& settings, bool join, io::OutputFolder& output, Searcher& searcher);

  // Returns when the host's jobs have been stopped and its searches have ended. Throws a fault in the device
  // or the logs. `activity` hears of each poll.
  void run(const FolderHost& host, Activity& activity);

  // From any thread: why it cannot see into the folder.
  std::optional<std::string> fault() const;

 private:
  struct Waiting {
    Piece piece;
    double since_s;
  };
  struct Growing {
    std::shared_ptr<PieceQueue> queue;
    Waiting last;
    double longest_pause_s;  // between its pieces
  };
  // The files that are being written.
  struct Coming {
    std::vector<Header> headers;
    bool unknown = false;  // one of them does not show its header yet
  };

  void poll(FolderSearches& searches, const Job& job, Activity& activity);
  Coming look_ahead(const SampleSettings& settings) const;
  void add_piece(Piece piece, FolderSearches& searches);
  void start_runs(const Coming& coming, FolderSearches& searches, const SampleSettings& settings);
  // Returns whether it took the pieces.
  bool start_run(const std::vector<Waiting>& run, const Coming& coming, FolderSearches& searches,
                 const SampleSettings& settings);

  io::WatchedFolder folder_;
  double wait_s_;
  bool join_;
  io::OutputFolder& output_;
  Searcher& searcher_;
  PieceNotes notes_;
  // Counts polls, so that the time spent on many files is not taken for waiting.
  double now_s_ = 0;
  BeamGathering<std::filesystem::path> beams_;
  std::vector<Waiting> waiting_;
  std::vector<Growing> growing_;
  mutable std::mutex fault_mutex_;
  std::optional<std::string> fault_;
};

}  // namespace beamsift::app
