#pragma once

#include <future>
#include <list>

#include "app/output/searcher.hpp"
#include "app/service/piece_notes.hpp"
#include "io/logs/beam_journal.hpp"

namespace beamsift::app {

// How the daemon runs a watched folder's searches.
struct FolderHost {
  // A job with the settings of the moment.
  std::function<Job()> next_job;
  // Calls `search` with `job`, which the monitor watches meanwhile under that name. `feed` may be null.
  std::function<void(const std::string& name, const io::Feed* feed, const Job& job,
                     const std::function<void(const Job&)>& search)>
      monitored;
};

// Searches the runs of a watched folder, away from the thread that watches it. Runs that are whole take
// turns, and each one that is still growing has a thread of its own.
//
// A run loses the pieces at its start that the log already has. If it adjoins files that another observation
// had, it gains as many of those as a signal can span, so that none is missed at the seam.
class FolderSearches {
 public:
  FolderSearches(Searcher& searcher, io::OutputFolder& output, const PieceNotes& notes, FolderHost host,
                 bool join);
  FolderSearches(const FolderSearches&) = delete;
  FolderSearches& operator=(const FolderSearches&) = delete;
  ~FolderSearches() { close(); }

  void search_whole(std::vector<Piece> run);
  // The caller gives it its pieces, and closes the queue after the last.
  std::shared_ptr<PieceQueue> search_growing();

  // Throws any fault in the device or the logs that has ended a search.
  void check();
  // Ends the searches, which the jobs' stop must already have asked for, and waits. Then it does as check().
  void finish();

 private:
  void close();
  void search_run(PieceQueue& queue, bool growing);
  // Whether the log has all of the piece's files.
  bool is_logged(const Piece& piece, const Job& job);
  void search_all(const std::deque<Piece>& run, const Job& job);

  Searcher& searcher_;
  io::OutputFolder& output_;
  const PieceNotes& notes_;
  FolderHost host_;
  bool join_;
  io::BeamJournal journal_;
  BoundedQueue<std::vector<Piece>> whole_{kOpenEnded};
  struct Thread {
    std::shared_ptr<PieceQueue> queue;  // null for the one that takes the whole runs
    std::future<void> done;
  };
  std::list<Thread> threads_;
};

}  // namespace beamsift::app
