#pragma once

// Writes alerts for pulses as VOEvent files in an output folder's voevents/. See docs/triggers.md.

#include <set>

#include "io/logs/background.hpp"
#include "io/logs/log_reader.hpp"
#include "io/logs/logged_observation.hpp"
#include "io/logs/repeats.hpp"
#include "io/products/product_settings.hpp"

namespace beamsift::io {

// Writes a VOEvent for each new pulse that passes the filter. An event that a fault prevents is owed, and is
// written later. Any thread may use it.
//
// A full disk has no room for a list of what is owed. So the file .voevents is written beforehand, with a
// place in the log before which nothing is owed, and after a fault that place simply stops moving on. The
// file is removed at an orderly end, so that pulses which were logged while VOEvents were off never get one.
class VoEventWriter {
 public:
  // Writes the events that an earlier run still owes. `repeats` must outlive this.
  VoEventWriter(std::filesystem::path directory, VoEventSettings settings, Repeats& repeats);
  ~VoEventWriter();

  // Takes a candidate that has just been logged. No fault is thrown.
  void offer(const LoggedObservation& observation, const Repeats::Signal& signal);
  // Writes what is owed, and moves the place in .voevents on. One thread must call it, at least a second
  // apart.
  void catch_up();
  // Says why some events are owed, or nothing. It never waits for the disk.
  std::optional<std::string> fault() const { return fault_.get(); }

 private:
  void write_once(const LoggedObservation& observation, const Candidate& candidate);
  void write_owed();
  void note_fault(const std::exception& error);

  std::filesystem::path directory_;
  VoEventSettings settings_;
  Repeats& repeats_;
  LogPlace settled_;  // nothing is owed before this
  // The log's end at the last catch_up(). A candidate is offered just after it is logged, so by the next call
  // all before this place have been offered.
  LogPlace end_before_;
  std::string noted_;  // the text of .voevents

  std::mutex write_mutex_;
  // The ids of the events that were written since `end_before_`, and from `settled_` to there. The files
  // cannot tell, since they may have been taken away to be sent.
  std::array<std::set<std::string>, 2> written_;

  std::mutex owing_mutex_;
  Fault fault_;
  bool owing_ = false;
};

}  // namespace beamsift::io
