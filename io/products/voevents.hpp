#pragma once

#include <set>

#include "io/logs/background.hpp"
#include "io/logs/log_reader.hpp"
#include "io/logs/logged_observation.hpp"
#include "io/logs/repeats.hpp"
#include "io/products/product_settings.hpp"

namespace beamsift::io {

// Writes a VOEvent for each new pulse that passes the filter, and later those that a fault prevented.
//
// A full disk has no room for a list of what is owed. So the file .voevents is written beforehand, with a
// place in the log before which nothing is, and it simply stops moving on. It is removed at an orderly end,
// so that pulses which were logged while VOEvents were off never get one. Safe from any thread.
class VoEventWriter {
 public:
  // Writes those that an earlier run still owes.
  VoEventWriter(std::filesystem::path directory, VoEventSettings settings, Repeats& repeats);
  ~VoEventWriter();

  // For a candidate that has just been logged. No fault is thrown.
  void offer(const LoggedObservation& observation, const Repeats::Signal& signal);
  // Writes what is owed, or else moves the place on. One thread calls it, a second or more apart.
  void catch_up();
  // Why some are owed. It waits for no disk.
  std::optional<std::string> fault() const { return fault_.get(); }

 private:
  void write_once(const LoggedObservation& observation, const Candidate& candidate);
  void write_owed();
  void note_fault(const std::exception& error);

  std::filesystem::path directory_;
  VoEventSettings settings_;
  Repeats& repeats_;
  LogPlace settled_;
  // The log's end at the last call. A candidate is offered just after it is logged, so all before it have
  // been.
  LogPlace end_before_;
  std::string noted_;

  std::mutex write_mutex_;
  // Since `end_before_`, and from `settled_` to there. Their files may have been taken away to be sent.
  std::array<std::set<std::string>, 2> written_;

  std::mutex owing_mutex_;
  Fault fault_;
  bool owing_ = false;
};

}  // namespace beamsift::io
