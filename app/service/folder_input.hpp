#pragma once

// A watched folder, as an input of the daemon. docs/observations.md gives the rules that it follows.

#include "app/service/folder_searches.hpp"
#include "app/service/raw_recordings.hpp"
#include "io/sources/beam_gathering.hpp"
#include "io/watched_folder.hpp"

namespace beamsift::app {

// Turns the files of a watched folder into observations:
//
//   finished files -> pieces (the beams of one stretch of time) -> runs (pieces that continue each other)
//
// A piece waits for its other beams, and a run waits for its next piece: each for `wait_s`, and for as long
// as such a file is being written. A run that keeps growing is searched while it grows. RawRecordings
// gathers the files of voltages.
class FolderInput {
 public:
  // Creates the folder if it is missing. If that fails, it throws std::runtime_error for a cause that may
  // pass, such as a full disk, and otherwise UsageError.
  FolderInput(const WatchSettings& settings, FolderContext context);

  // Polls the folder on the calling thread. Returns when the jobs have been told to stop and the folder's
  // searches have ended. Throws a fault in the GPU or the logs.
  void run();

  // Why the folder cannot be listed, or nothing if it can. Any thread may ask.
  std::optional<std::string> fault() const;

 private:
  struct Waiting {
    Piece piece;
    double since_s;  // the value of now_s_ when the piece was complete
  };
  // A run that is being searched, and that may get more pieces.
  struct Growing {
    std::shared_ptr<PieceQueue> queue;
    Waiting last;
    double longest_pause_s;  // between the arrivals of its pieces
  };
  // The files that are still being written.
  struct Coming {
    std::vector<Header> headers;
    bool unknown = false;  // whether one of the files does not show its header yet
  };

  void poll(FolderSearches& searches, const Job& job, Activity& activity);
  Coming look_ahead(const SampleSettings& settings) const;
  // Whether a file that continues `last` is being written, or is waiting for its other beams.
  bool expects_more(const Piece& last, const Coming& coming) const;
  void add_piece(Piece piece, FolderSearches& searches);
  // Gives each waiting piece to the growing run that it continues, starts the new runs that are due, and ends
  // the growing runs that have paused for too long.
  void start_runs(const Coming& coming, FolderSearches& searches, const SampleSettings& settings);
  // Returns false if the run should wait for more pieces before its search starts.
  bool start_run(const std::vector<Waiting>& run, const Coming& coming, FolderSearches& searches,
                 const SampleSettings& settings);

  io::WatchedFolder folder_;
  double wait_s_;
  FolderContext context_;
  // The clock for all waits. It advances by one period for each poll, so that the time spent on many files is
  // not taken for waiting.
  double now_s_ = 0;
  BeamGathering<std::filesystem::path> beams_;
  RawRecordings recordings_;
  std::vector<Waiting> waiting_;
  std::vector<Growing> growing_;
  mutable std::mutex fault_mutex_;
  std::optional<std::string> fault_;
};

}  // namespace beamsift::app
