#pragma once

#include <deque>
#include <functional>
#include <mutex>

#include "pipeline/injection/completeness.hpp"
#include "pipeline/injection/schedule.hpp"

namespace beamsift {

// Adds one observation's test signals to its samples, finds the candidates that they caused, and settles each
// signal: decides whether it was recovered, vetoed or missed. Safe from any thread, if each beam is read by
// one thread at a time.
class Injector {
 public:
  // `model` is that of `search`, which must outlive the injector. `observation` is the observation's id.
  // `settled` gets each signal's outcome, and is called with the injector locked.
  Injector(const Search& search, const SignalModel& model, const InjectionSettings& settings,
           std::string_view observation, std::function<void(const Settlement&)> settled);

  double per_hour() const { return schedule_.per_hour(); }
  Completeness completeness() const;

  // Notes that a region has been read, and returns whether add_to() has anything to add to it.
  bool touches(Index beam, Region region) { return !admit_for(beam, region).empty(); }
  // Adds the signals that touch a region which has just been read into `rows`.
  void add_to(Index beam, Region region, Rows rows, const Stream::Delivery& delivery, HeapShape heaps);
  // Gives each candidate the injection that caused it, if one did. The batches must come in the order in
  // which the search gave them.
  void claim(std::span<Candidate> candidates);

  // Notes that the search has sifted that many more seconds of data.
  void advance(double data_s);
  // Settles the injections that a stream's search is so far past that it can give no more candidates for
  // them. Does nothing for files, or while `candidates_waiting` says that some candidates have yet to reach
  // claim().
  void settle_due(const std::function<bool()>& candidates_waiting);
  // Settles all the remaining injections, once the search has given all its candidates for the samples read.
  // If the search was `stopped`, they count as not searched.
  void settle_all(bool stopped = false);
  // Notes, after settle_all(), that a stream has shed data and its search starts afresh at this spectrum. The
  // injections that were due in the shed data count as not searched.
  void restart_at(Index spectrum);

 private:
  struct Entry {
    std::shared_ptr<InjectedSignal> signal;
    Fate fate = Fate::missed;
    double reported_snr = 0;
    std::optional<double> last_window_s;  // of its latest candidate; 0 for a pulse
    bool settled = false;
  };

  void admit_before(Index spectrum);
  // Notes that a region has been read, and returns the signals that touch it.
  std::vector<std::shared_ptr<InjectedSignal>> admit_for(Index beam, Region region);
  void settle(Entry& entry, bool searched);

  const Search& search_;
  const Header& header_ = search_.plan().header;
  Index spectra_to_settle_;
  std::function<void(const Settlement&)> settled_;
  mutable std::mutex mutex_;
  Schedule schedule_;
  std::deque<Entry> entries_;
  Index read_end_ = 0;
  double searched_ = 0;  // the spectrum that a stream's search has reached
  Completeness completeness_;
};

}  // namespace beamsift
