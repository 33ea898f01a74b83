#pragma once

#include <list>

#include "io/logs/output_folder.hpp"
#include "io/products/cutouts.hpp"
#include "io/products/exports.hpp"
#include "io/products/trigger.hpp"
#include "io/products/voevents.hpp"
#include "pipeline/cutout/recording.hpp"

namespace beamsift::app {

// Makes cut-outs, exports and VOEvents of the signals that are new in the log, and runs the triggers. No
// fault here stops a search. Its end waits for the cut-outs and the triggers' programs.
class Products {
 public:
  using Beams = std::vector<std::shared_ptr<Source>>;
  using Signal = io::Repeats::Signal;

  // For one observation. add() and advance() may each have their thread.
  class Entry {
   public:
    // `started` is its record as it stands, with a plan. OutputFolder::note_running() must have had that
    // record,
    // since the note tells which data the observation searches.
    Entry(Products& products, const io::Json& started);
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;

    // For files.
    void cut_from(const Beams& beams);
    // For a stream. Null if there are no cut-outs; otherwise all that the search reads must be added to it.
    Recording* record(const std::vector<Header>& beams, Index lookback);

    // Takes candidates that were just logged. Returns the ids of those that no earlier search had found.
    std::set<std::string> add(std::span<const io::LoggedCandidate> candidates);
    // As Recording::advance.
    void advance(double seconds, bool written);
    // Comes before its ending is logged.
    void finish(io::Status status);

   private:
    std::optional<io::CutoutWriter::Request> cutout_for(const Signal& signal);
    void request_cutouts(Index sifted);

    Products& products_;
    io::LoggedObservation observation_;

    io::LiveExports::Entry exports_;
    Beams beams_;
    std::shared_ptr<Recording> recording_;
    std::mutex mutex_;
    std::vector<io::CutoutWriter::Request> early_;  // their last samples have not come
  };

  Products(io::OutputFolder& output, ProductSettings settings, Index threads);

  // For an observation that is not searched, since the log has it: makes what is missing.
  void make_up(const std::string& observation, const Beams& beams);
  // Why an export or a VOEvent has not been written yet. Safe from any thread, and waits for no disk.
  std::optional<std::string> fault() const;
  bool failed() const { return fault().has_value(); }
  io::Json status() const;

 private:
  // For the candidates in the log that have none.
  void cut_logged(const io::LoggedObservation& observation, const Beams& beams);
  // The name under which a candidate's cut-out is to be written, or nothing if its signal needs none.
  std::optional<std::string> cutout_id(const Signal& signal, bool just_logged);

  io::OutputFolder& output_;
  ProductSettings settings_;
  RecordingRoom room_;
  io::Repeats repeats_;
  std::list<io::Trigger> triggers_;
  io::LiveExports exports_;
  std::optional<io::VoEventWriter> voevents_;
  std::optional<io::CutoutWriter> cutouts_;
  std::jthread retrier_;
};

}  // namespace beamsift::app
