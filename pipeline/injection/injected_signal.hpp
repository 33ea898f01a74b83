#pragma once

#include <atomic>
#include <memory>

#include "pipeline/graph/search.hpp"
#include "pipeline/injection/dice.hpp"
#include "pipeline/injection/injection.hpp"
#include "pipeline/injection/raw_samples.hpp"

namespace beamsift {

// One injection's shape in the samples. One thread may add it while another compares it.
class InjectedSignal {
 public:
  // How a line's box lies on the signal, were no sample missing.
  struct Likeness {
    double snr = 0;    // that the box gets from the signal
    double fit = 0;    // that S/N over the best of any box, in the line's band or time; 1 for a perfect fit
    double along = 0;  // the share of the line's channels or spectra in which the box is on the signal
  };

  virtual ~InjectedSignal() = default;

  Injection& injection() { return injection_; }
  const Injection& injection() const { return injection_; }
  // Holds all that it touches. Channels are in the input's order.
  const Region& extent() const { return extent_; }
  // The share of its S/N squared that samples have taken so far.
  double share_added() const { return share_added_; }

  virtual void add_to(RawSamples& samples) = 0;
  virtual Likeness compare(const Candidate& line) const = 0;

 protected:
  Injection injection_;
  Region extent_;
  std::atomic<double> share_added_ = 0;
};

// An injection's turn in the schedule.
struct Turn {
  Index number = 0;
  Index beam = 0;
  double time = 0;   // in spectra
  Index origin = 0;  // the spectrum that the search counts its windows and spans from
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

}  // namespace beamsift
