#pragma once

#include <mutex>

#include "io/logs/output_folder.hpp"
#include "io/logs/repeats.hpp"
#include "io/products/exports.hpp"
#include "io/products/product_settings.hpp"

namespace beamsift::io {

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

    void add(const Candidate& line, const std::vector<Repeats::Twin>& twins);
    void flush();
    // Also writes the files that have no row.
    void finish();

   private:
    // After a fault it leaves the files to catch_up().
    void attempt(const std::function<void(ExportFiles&)>& write);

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
  std::optional<std::string> fault() const;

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
  mutable std::mutex mutex_;
  std::map<std::string, LoggedObservation> owed_;
  std::optional<std::string> fault_;
};

}  // namespace beamsift::io
