#pragma once

// A signal that is followed through the scans of a cadence: what each scan shows of it, and the rule that
// makes it an event, leaves it unknown or rejects it.

#include <string_view>
#include <vector>

#include "pipeline/drift/cadence/trajectory.hpp"

namespace beamsift {

// What one scan shows of a signal. It is `pending` until the scan has been looked at; docs/cadence.md defines
// the other states.
struct Reading {
  enum class State { pending, logged, faint, clear, not_measured };

  bool seen() const { return state == State::logged || state == State::faint; }

  State state = State::pending;
  // The signal's place. If it was seen, this is in the first spectrum of its best window. Otherwise it is the
  // forecast for the scan's first spectrum.
  double time_s = 0;
  double hz = 0;
  double drift_hz_s = 0;
  double snr = 0;
  double threshold = 0;  // the S/N that a measurement needed
  std::optional<Index> beam;
  const LoggedTone* tone = nullptr;  // if logged
  std::string_view why;              // if not measured; static text
  bool scan_unread = false;          // it is not measured because the whole scan could not be read
};

// One signal, through all the scans of a cadence. It points to their tones, so the scans must outlive it.
struct FollowedSignal {
  struct Member {
    Index scan;
    const LoggedTone* tone;
  };

  // Where the signal may be at that time of a scan. A signal that strays within a scan strays farther between
  // scans. A random walk goes about three times `straying_hz` from one scan to the next, so an ON scan is
  // searched to under two standard deviations, and an OFF scan must be empty to four.
  Fix forecast(const Scan& scan, double time_s) const {
    const double reach_hz = (scan.on ? 5 : 12) * straying_hz;
    Fix fix = trajectory.forecast(time_s);
    fix.error_hz += reach_hz;
    fix.drift_error_hz_s +=
        reach_hz / (static_cast<double>(std::max<Index>(scan.window_spectra, 1)) * scan.header.spectrum_s);
    return fix;
  }

  const LoggedTone* strongest = nullptr;  // of its tones that have the verdict `candidate`
  std::vector<Member> members;            // its tones in ON scans, of either verdict
  Trajectory trajectory;
  double straying_hz = 0;         // the most that any of its tones shows
  std::vector<Reading> readings;  // [scan]
};

// The first is an event, the next two leave a signal unknown, and the others reject it.
enum class Judgement { event, unmeasured_off, unmeasured_on, logged_off, too_few_on, faint_off };

inline bool is_rejected(Judgement judgement) { return judgement >= Judgement::logged_off; }

struct EventRules {
  // Whether a signal that is judged so is listed. One that is unknown only for lack of whole scans always is,
  // since a cadence of streams can give nothing better.
  bool lists(const FollowedSignal& signal, Judgement judgement) const {
    if (judgement == Judgement::event || keep_rejected) return true;
    return !is_rejected(judgement) &&
           (keep_unknown || std::ranges::all_of(signal.readings, [](const Reading& reading) {
              return reading.state != Reading::State::not_measured || reading.scan_unread;
            }));
  }

  std::optional<Index> min_on;  // unset: every ON scan that could measure the signal
  bool keep_unknown = false;
  bool keep_rejected = false;  // if not, a signal is measured only until it is rejected
};

// Applies the rules of docs/cadence.md. Pending readings count in the signal's favour.
inline Judgement judge_signal(const Cadence& scans, const FollowedSignal& signal, const EventRules& rules) {
  const auto count = [&](bool on, Reading::State state) {
    Index found = 0;
    for (std::size_t i = 0; i < scans.size(); ++i)
      found += scans[i].on == on && signal.readings[i].state == state ? 1 : 0;
    return found;
  };
  using enum Reading::State;
  if (count(false, logged) > 0) return Judgement::logged_off;
  const Index may_see = count(true, logged) + count(true, faint) + count(true, pending);
  const Index may_hold = may_see + count(true, not_measured);
  if (rules.min_on ? may_hold < *rules.min_on : count(true, clear) > 0) return Judgement::too_few_on;
  if (count(false, faint) > 0) return Judgement::faint_off;
  if (count(false, not_measured) > 0) return Judgement::unmeasured_off;
  // One sighting does not show that a signal comes back with the target.
  return may_see < rules.min_on.value_or(std::min<Index>(2, may_hold)) ? Judgement::unmeasured_on
                                                                       : Judgement::event;
}

// These three use only the logged tones, and no samples. linking.cpp defines them.
//
// Gathers the ON scans' tones into signals, strongest first. Each tone with the verdict `candidate` is in
// exactly one signal.
std::vector<FollowedSignal> link_tones(const Cadence& scans);

// Joins signals that were not seen in each other's scans, but lie on one smooth curve. Where a joined signal
// was not seen in an ON scan, that scan's reading becomes `pending` again.
void join_curves(const Cadence& scans, std::vector<FollowedSignal>& signals);

// Sets the signal's reading in that scan from a logged tone on its track, or from two impulses there.
void find_logged(const Cadence& scans, Index scan, FollowedSignal& signal);

}  // namespace beamsift
