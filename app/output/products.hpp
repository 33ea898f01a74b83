#pragma once

// Connects the logging of candidates to everything that is made from them.

#include <list>
#include <map>

#include "io/input_settings.hpp"
#include "io/logs/output_folder.hpp"
#include "io/net/feed.hpp"
#include "io/products/cutouts.hpp"
#include "io/products/exports.hpp"
#include "io/products/group_turns.hpp"
#include "io/products/trigger.hpp"
#include "io/products/voevents.hpp"
#include "io/seticore/live_exports.hpp"
#include "pipeline/cutout/recording.hpp"

namespace beamsift::app {

// Makes the cut-outs, exports and VOEvents of the signals that are new in the log, and runs the triggers. No
// fault here stops a search. The destructor waits for the cut-outs and for the triggers' programs. Several
// observations may use it at once, and the output folder must outlive it.
class Products {
 public:
  using Beams = std::vector<std::shared_ptr<Source>>;
  using Signal = io::Repeats::Signal;

  // The products of one observation. add() and advance() may be called from different threads.
  class Entry {
   public:
    // `started` is its record as it stands, with a plan. OutputFolder::note_running() must have had that
    // record,
    // since the note tells which data the observation searches.
    Entry(Products& products, const io::Json& started);
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;

    // For an observation of files: gives the samples of each beam, which is null if it could not be opened.
    // It also queues the cut-outs that the candidates of earlier runs lack.
    void cut_from(const Beams& beams);
    // For a stream: returns a recording, to which the search must add all that it reads. The entry owns it.
    // It is null if there are no cut-outs.
    Recording* record(const io::Feed& feed, Index lookback);

    // Takes candidates that were just logged. Returns the ids of those that no earlier search had found.
    std::set<std::string> add(std::span<const io::LoggedCandidate> candidates);
    // Calls Recording::advance(), and queues the cut-outs whose last samples have come. `all_written` says
    // whether add() has had every candidate so far. No other call advances while it is asked.
    void advance(double seconds, const std::function<bool()>& all_written);
    // Must be called before the observation's record is logged.
    void finish(io::Status status);

   private:
    std::optional<io::CutoutWriter::Request> cutout_for(const Signal& signal, double priority);
    // Queues the requests in `early_` that end within the first `sifted` spectra.
    void request_cutouts(Index sifted);

    Products& products_;
    io::LoggedObservation observation_;

    io::LiveExports::Entry exports_;
    io::GroupTurns turns_;        // among those with the verdict `candidate`
    io::GroupTurns other_turns_;  // among the rest, which get no cut-outs
    Beams beams_;
    std::shared_ptr<Recording> recording_;
    std::mutex mutex_;
    std::vector<io::CutoutWriter::Request> early_;  // requests whose last samples have not come
  };

  // `threads` is the size of the machine's pool. Half as many threads write cut-outs, from 1 to 8.
  Products(io::OutputFolder& output, ProductSettings settings, Index threads);

  // Takes the memory for `spectra` of an input's past samples now, and keeps it for that input's
  // observations. It takes at most an equal share for one of that many `inputs`. No observation may have
  // begun.
  void reserve_recording(const std::string& input, const SpeadLayout& layout, Index spectra, Index inputs);

  // Makes the missing cut-outs and the exports of an observation that is not searched, since the log has it.
  void make_up(const std::string& observation, const Beams& beams);
  // Says why an export or a VOEvent has not been written yet, or nothing. It never waits for the disk.
  std::optional<std::string> fault() const;
  // Whether there is such a fault, once the queued hits and stamps are written.
  bool failed() const;
  // Returns the counts of the cut-outs and the triggers, for the daemon's status.
  io::Json status() const;

 private:
  // Queues a cut-out for each of the observation's logged signals that has none.
  void cut_logged(const io::LoggedObservation& observation, const Beams& beams);
  // Returns the id under which to write the candidate's cut-out, or nothing if its signal needs none.
  std::optional<std::string> cutout_id(const Signal& signal, bool just_logged);

  io::OutputFolder& output_;
  ProductSettings settings_;
  Index room_bytes_;
  RecordingRoom room_;
  std::map<std::string, std::shared_ptr<SlabStore>> reserved_;  // by the input's name
  io::Repeats repeats_;
  std::list<io::Trigger> triggers_;
  io::LiveExports exports_;
  std::optional<io::VoEventWriter> voevents_;
  std::optional<io::CutoutWriter> cutouts_;
  std::optional<io::LiveSeticoreExports> seticore_;
  std::jthread retrier_;
};

}  // namespace beamsift::app
