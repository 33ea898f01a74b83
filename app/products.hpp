#pragma once

#include <list>

#include "io/logs/line_parser.hpp"
#include "io/logs/output_folder.hpp"
#include "io/products/cutout_writer.hpp"
#include "io/products/exports.hpp"
#include "io/products/trigger.hpp"
#include "pipeline/cutout/recording.hpp"

namespace beamsift::app {

// Makes cut-outs, exports and VOEvents of the lines that are new in the log, and runs the triggers. No fault
// here stops a search. Its end waits for the cut-outs and the triggers' programs.
class Products {
 public:
  using Beams = std::vector<std::shared_ptr<Source>>;

  // For one observation. add() and advance() may each have their thread.
  class Entry {
   public:
    // `started` is its record as it stands, with a plan.
    Entry(Products& products, const io::Json& started);
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;

    // For files.
    void cut_from(const Beams& beams);
    // For a stream. Null if there are no cut-outs; otherwise all that the search reads must be added to it.
    Recording* record(const std::vector<Header>& beams, Index lookback);

    // Whole lines, as they were logged.
    void add(std::string_view lines);
    // As Recording::advance.
    void advance(double seconds, bool written);
    // Comes before its ending is logged.
    void finish(io::Status status);

   private:
    std::optional<io::CutoutWriter::Request> cutout_for(const LoggedLine& line);
    void request_cutouts(Index sifted);

    Products& products_;
    io::LoggedObservation observation_;
    io::LineParser parser_;
    std::optional<io::ExportFiles> exports_;
    Beams beams_;
    std::shared_ptr<Recording> recording_;
    std::mutex mutex_;
    std::vector<io::CutoutWriter::Request> early_;  // their last samples have not come
  };

  Products(io::OutputFolder& output, ProductSettings settings, Index threads);

  // For an observation that is not searched, since the log has it: makes what is missing.
  void make_up(const std::string& observation, const Beams& beams);
  // Whether an export or a VOEvent could not be written.
  bool failed() const { return files_.record().at("failed") != 0; }
  // Why they cannot be written now. Safe from any thread, and waits for no disk.
  std::optional<std::string> fault() const;
  io::Json status() const;

 private:
  // With the lines that the log already has. Empty if that kind is not exported.
  std::optional<io::ExportFiles> start_exports(const io::LoggedObservation& observation);
  void for_each_logged(const std::string& observation,
                       const std::function<void(const LoggedLine&)>& visit) const;
  // For the lines in the log that have none.
  void cut_logged(const io::LoggedObservation& observation, const Beams& beams);
  void try_writing(const char* what, const std::function<void()>& write);

  io::OutputFolder& output_;
  ProductSettings settings_;
  RecordingRoom room_;
  io::Outcomes files_{"failed"};
  mutable std::mutex fault_mutex_;
  std::optional<std::string> fault_;
  std::list<io::Trigger> triggers_;
  std::optional<io::CutoutWriter> cutouts_;
};

}  // namespace beamsift::app
