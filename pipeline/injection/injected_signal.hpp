#pragma once

// What a kind of search must supply for its test signals. Its SignalModel (graph/search.hpp) makes one for
// each Turn.

#include <atomic>
#include <optional>
#include <span>

#include "pipeline/graph/search.hpp"
#include "pipeline/injection/dice.hpp"
#include "pipeline/injection/injection.hpp"
#include "pipeline/injection/raw_samples.hpp"

namespace beamsift {

// One test signal's shape in the samples. One thread may call add_to() while another calls compare().
class InjectedSignal {
 public:
  // A candidate is measured by summing the samples in a box along its track. This says how that box lies on
  // the signal, as if no sample were missing.
  struct Likeness {
    double snr = 0;  // the S/N that the box gets from this signal
    // That S/N, over the best that any box in the candidate's band or time could get. 1 is a perfect fit.
    double fit = 0;
    double along = 0;  // the share of the candidate's channels or spectra in which the box is on the signal
  };

  virtual ~InjectedSignal() = default;

  Injection& injection() { return injection_; }
  const Injection& injection() const { return injection_; }
  // A rectangle around all the samples that it changes. Channels are in the input's order.
  const Region& extent() const { return extent_; }
  // The share of its S/N squared that has been added so far. Missing, masked and saturated samples take none.
  double share_added() const { return share_added_; }

  // Adds the part of the signal that lies in those samples. Tiles and windows overlap, so the same samples
  // may be read afresh and passed to this again.
  virtual void add_to(RawSamples& samples) = 0;
  // How the candidate's box lies on this signal.
  virtual Likeness compare(const Candidate& candidate) const = 0;

 protected:
  Injection injection_;
  Region extent_;
  std::atomic<double> share_added_ = 0;
};

// When and where the schedule wants the next test signal. The kind of search draws the rest with `dice`.
struct Turn {
  Index number = 0;
  Index beam = 0;
  double time = 0;   // in spectra
  Index origin = 0;  // the spectrum that the search counts its windows and chunks from
  double place = 0;  // in the band, from 0 to 1; far from those of the turns around it
  Dice dice;
};

// The default range of a test signal's S/N: from where few are found to where all should be. The search
// erases more around a brighter signal, and real ones with it, so the bounds stop at 1,000.
constexpr Bounds kInjectedSnrBounds{1, 1000};
inline Bounds snr_around(double threshold) {
  return {std::min(0.75 * threshold, kInjectedSnrBounds.high),
          std::min(3 * threshold, kInjectedSnrBounds.high)};
}

// The rest of this file, which attribution.cpp implements, decides whether a test signal caused a candidate.
// A wrong yes would hide a real signal, and a wrong no would raise a false alert.

// An injection that may have caused a candidate.
struct Suspect {
  const InjectedSignal* signal = nullptr;
  bool has_candidate = false;  // whether it has caused another already; for a tone, in the same window
};

// Returns the place in `suspects` of the one that caused the candidate, if any did. The candidate must lie on
// that signal's track, show only in its beam, and be no brighter than test signals could make it. `threshold`
// is the search's, in S/N.
std::optional<std::size_t> find_cause(const Candidate& candidate, std::span<const Suspect> suspects,
                                      double threshold);

}  // namespace beamsift
