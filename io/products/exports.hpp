#pragma once

// Exports candidates in other programs' formats: turboSETI's .dat for tones, and Heimdall's .cand for pulses.
// docs/candidates.md describes the columns. A `beam_index` is an index into LoggedObservation::beams.

#include <map>
#include <mutex>

#include "io/logs/background.hpp"
#include "io/logs/output_folder.hpp"
#include "io/logs/repeats.hpp"
#include "io/products/product_settings.hpp"
#include "io/products/tables.hpp"

namespace beamsift::io {

// Returns the heading of that beam's .dat. `candidate` is any of the beam's, or null, and gives its source
// and position.
std::string dat_heading(const LoggedObservation& observation, Index beam_index, const Candidate* candidate);
// Returns a tone's row, with its newline. `number` counts the file's rows from 1.
std::string dat_row(const LoggedObservation& observation, const Candidate& candidate, Index number);
// Returns a pulse's row, with its newline.
std::string cand_row(const LoggedObservation& observation, const Candidate& candidate);

// Returns a pulse's width as Heimdall and `your` count it: the base 2 logarithm of its spectra in such a
// file.
Index width_exponent(const Candidate& candidate, const Header& header);

// Describes an export whose rows the user has chosen with filters. Its default is a full export.
struct Filtering {
  std::function<bool(Index beam_index)> changes;  // whether that beam's rows differ from a full export's
  bool replace = false;                           // it may take a full export's place
};

// Writes one observation's export: a file for each beam, in a sub-folder that is named by the observation's
// id. Older files are replaced. Failures throw std::system_error. One thread at a time may use it.
class ExportFiles {
 public:
  ExportFiles(const std::filesystem::path& folder, LoggedObservation observation, Filtering filtering = {});

  // Throws UsageError if that beam's file is filtered and would replace a full export unasked. So does
  // flush().
  void require_replaceable(Index beam_index) const;

  void add(const Candidate& candidate);
  // Writes the rows that have been added.
  void flush();
  // Flushes, and also writes a file with no rows for each other beam that the filter admits. Such a file says
  // that the beam was searched.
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
  // The path of an empty file, which says that the beam's export is filtered.
  std::filesystem::path mark_of(Index beam_index) const;
  bool is_filtered(Index beam_index) const { return filtering_.changes && filtering_.changes(beam_index); }

  BeamFile& open(Index beam_index, const Candidate* candidate);

  std::filesystem::path folder_;
  LoggedObservation observation_;
  Filtering filtering_;
  std::map<Index, BeamFile> files_;  // by beam index
  Index unwritten_rows_ = 0;
};

// Keeps an output folder's exports/ in step with its log. No fault is thrown: an export that fails is owed,
// and is written later, whole and from the log. Any thread may use it.
//
// A .cand has only the pulses that no earlier search of the same data has, since each row is a burst to
// follow up. A .dat has all that its search found: turboSETI compares one file for each scan, and a tone that
// an OFF scan's file lacked would pass for an event.
class LiveExports {
 public:
  // The export of an observation that is being searched. One thread at a time may use it.
  class Entry {
   public:
    // Starts with the candidates that the log already has.
    Entry(LiveExports& exports, LoggedObservation observation);

    // Takes a candidate that has just been logged. flush() writes its row.
    void add(const Repeats::Signal& signal);
    void flush();
    // Also writes the files that have no row.
    void finish();

   private:
    // Calls `write`. After a fault, it leaves the files to catch_up().
    void write_or_owe(const std::function<void(ExportFiles&)>& write);

    LiveExports& exports_;
    LoggedObservation observation_;
    std::optional<ExportFiles> files_;
  };

  // `output` and `repeats` must outlive this.
  LiveExports(const OutputFolder& output, const ProductSettings& settings, Repeats& repeats)
      : output_(output), formats_(settings.exports), repeats_(repeats) {}

  // Writes the observation's files anew, from the log.
  void rewrite(const LoggedObservation& observation);
  // Tries to write the exports that are owed.
  void catch_up();
  // Says why some exports are owed, or nothing. It never waits for the disk.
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
