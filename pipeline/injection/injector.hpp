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
  // `model` is that of `search`, which must outlive the injector. `settled` is called with the injector
  // locked.
  Injector(const Search& search, const SignalModel& model, const InjectionSettings& settings,
           std::string_view observation, std::function<void(const Settlement&)> settled);

  double per_hour() const { return schedule_.per_hour(); }
  Completeness completeness() const;

  // Adds the signals that touch a region which has just been read into `rows`.
  void add_to(Index beam, Region region, Rows rows, const Stream::Delivery& delivery, HeapShape heaps);
  // Gives each candidate the injection that caused it, if one did. They must come in the order of the search.
  void claim(std::span<Candidate> candidates);

  // The search has given its candidates for that much more of the observation's time.
  void advance(double data_s);
  // Settles a stream's injections whose candidates can no longer come, unless `candidates_waiting` says that
  // the search has given some that have not been claimed.
  void settle_due(const std::function<bool()>& candidates_waiting);
  // The search has given all its candidates for the samples read. If it was stopped, some of those may not
  // have been searched.
  void settle_all(bool stopped = false);
  // After that, a stream's search starts afresh at this spectrum.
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
