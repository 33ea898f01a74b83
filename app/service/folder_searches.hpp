#pragma once

// The searches of a watched folder. folder_input.hpp says how its files become pieces and runs.

#include <future>
#include <list>

#include "app/output/searcher.hpp"
#include "app/service/monitor.hpp"
#include "app/service/piece_notes.hpp"
#include "io/logs/searched_files.hpp"

namespace beamsift::app {

// The parts of the daemon that a watched folder uses. They must outlive the folder.
struct FolderContext {
  Searcher& searcher;
  io::OutputFolder& output;
  Monitor::Input& input;
  bool join;                      // whether files that continue each other are one observation
  std::function<Job()> next_job;  // gives a job with the settings of the moment, on any thread
  PieceNotes notes{output};
};

// Searches the runs of a watched folder, away from the thread that polls the folder and makes every call
// here. Runs that are whole take turns on one thread, and each run that is still growing has its own thread.
//
// A run loses the pieces at its start that the log already has. If the run adjoins files that were part of
// another observation, it gains as many of those files as one signal can span, so that no signal is missed at
// the seam.
class FolderSearches {
 public:
  explicit FolderSearches(FolderContext context);
  FolderSearches(const FolderSearches&) = delete;
  FolderSearches& operator=(const FolderSearches&) = delete;
  ~FolderSearches() { close(); }

  // Queues a run whose pieces are all there, in order of time.
  void search_whole(std::vector<Piece> run) { whole_.push(std::move(run)); }
  // Starts the search of a run that is still growing. The caller pushes the pieces in order of time, and
  // closes the queue after the last.
  std::shared_ptr<PieceQueue> search_growing();

  // Throws any fault in the GPU or the logs that has ended a search.
  void check();
  // Drops the runs that wait, and waits for the searches to end. The jobs' stop must have been requested.
  void close();

 private:
  struct Thread {
    std::shared_ptr<PieceQueue> queue;  // null for the thread that takes the whole runs
    std::shared_future<void> done;
  };

  void search_run(PieceQueue& queue, bool growing);
  // Whether the log has all of the piece's files.
  bool is_logged(const Piece& piece, const Job& job);
  void search_all(const std::deque<Piece>& run, const Job& job);

  FolderContext context_;
  io::BeamJournal journal_{context_.output.directory()};
  BoundedQueue<std::vector<Piece>> whole_{kOpenEnded};
  std::list<Thread> threads_;
};

}  // namespace beamsift::app
