#pragma once

// turboSETI's .dat for tones, and Heimdall's .cand for pulses.

#include <map>
#include <mutex>

#include "io/logs/background.hpp"
#include "io/logs/output_folder.hpp"
#include "io/logs/repeats.hpp"
#include "io/products/product_settings.hpp"
#include "io/products/tables.hpp"

namespace beamsift::io {

// For that beam. `line` is one of its lines, or null.
std::string dat_heading(const LoggedObservation& observation, Index beam_index, const Candidate* candidate);
std::string dat_row(const LoggedObservation& observation, const Candidate& candidate, Index number);
std::string cand_row(const LoggedObservation& observation, const Candidate& candidate);

// A pulse's width as Heimdall and `your` count it: the base 2 logarithm of its samples.
Index width_exponent(const Candidate& candidate, const Header& header);

// For an export whose rows the user has chosen.
struct Filtering {
  std::function<bool(Index beam_index)> changes;  // whether that beam's rows differ from a full export's
  bool replace = false;                           // it may take a full export's place
};

// One observation's files, one for each beam, in a folder of its id. Older ones are replaced. Failures throw
// std::system_error.
class ExportFiles {
 public:
  ExportFiles(const std::filesystem::path& folder, LoggedObservation observation, Filtering filtering = {});

  // Throws UsageError if that beam's file is filtered and would replace a full one unasked. So does flush().
  void require_replaceable(Index beam_index) const;

  void add(const Candidate& candidate);
  // Writes the rows that have been added.
  void flush();
  // Also writes the files that have none, which say that those beams were searched.
  void finish(const CandidateFilter& filter = {});

  std::vector<std::filesystem::path> paths() const;

 private:
  struct BeamFile {
    std::string unwritten;
    Index rows = 0;
    bool begun = false;
  };

  bool is_dat() const { return products_of(*observation_.kind).export_format == "dat"; }
  std::filesystem::path path_of(Index beam_index) const;
  // An empty file, which says that the export is filtered.
  std::filesystem::path mark_of(Index beam_index) const;
  bool is_filtered(Index beam_index) const { return filtering_.changes && filtering_.changes(beam_index); }

  BeamFile& open(Index beam_index, const Candidate* candidate);

  std::filesystem::path folder_;
  LoggedObservation observation_;
  Filtering filtering_;
  std::map<Index, BeamFile> files_;  // by place
  Index unwritten_rows_ = 0;
};

// Keeps an output folder's exports/ in step with its log. What a fault prevents is written later, whole and
// from the log; no fault is thrown. Safe from any thread.
//
// A .cand has only the pulses that no earlier search of the same data has, since each row is a burst to
// follow up. A .dat has all that its search found: turboSETI compares one file for each scan, and a tone that
// an OFF scan's file lacked would pass for an event.
class LiveExports {
 public:
  // For an observation that is being searched. One thread uses it.
  class Entry {
   public:
    // Starts with the candidates that the log already has.
    Entry(LiveExports& exports, LoggedObservation observation);

    void add(const Repeats::Signal& signal);
    void flush();
    // Also writes the files that have no row.
    void finish();

   private:
    // After a fault it leaves the files to catch_up().
    void write_or_owe(const std::function<void(ExportFiles&)>& write);

    LiveExports& exports_;
    LoggedObservation observation_;
    std::optional<ExportFiles> files_;
  };

  LiveExports(const OutputFolder& output, const ProductSettings& settings, Repeats& repeats)
      : output_(output), formats_(settings.exports), repeats_(repeats) {}

  // Writes its files anew.
  void rewrite(const LoggedObservation& observation);
  // Writes what is owed.
  void catch_up();
  // Why some are owed. It waits for no disk.
  std::optional<std::string> fault() const { return fault_.get(); }

 private:
  bool wanted(const LoggedObservation& observation) const {
    return formats_.contains(products_of(*observation.kind).export_format);
  }
  void add_logged(ExportFiles& files, const std::string& observation) const;
  void owe(const LoggedObservation& observation, const std::exception* error);

  const OutputFolder& output_;
  std::set<std::string, std::less<>> formats_;
  Repeats& repeats_;
  std::mutex write_mutex_;
  std::mutex mutex_;
  std::map<std::string, LoggedObservation> owed_;
  Fault fault_;
};

}  // namespace beamsift::io
