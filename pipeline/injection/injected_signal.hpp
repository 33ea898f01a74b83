#pragma once

#include <atomic>
#include <memory>

#include "pipeline/drift/plan.hpp"
#include "pipeline/injection/dice.hpp"
#include "pipeline/injection/injection.hpp"
#include "pipeline/injection/raw_samples.hpp"
#include "pipeline/pulse/plan.hpp"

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

// The plan must outlive the signal. In open-ended data, a later turn's signal never starts earlier.
std::unique_ptr<InjectedSignal> draw_signal(const DriftPlan& plan, const InjectionSettings& settings,
                                            Turn turn);
std::unique_ptr<InjectedSignal> draw_signal(const PulsePlan& plan, const InjectionSettings& settings,
                                            Turn turn);

// The most samples that one signal covers, counted in whole spectra.
double spectra_covered(const DriftPlan& plan, const InjectionSettings& settings);
double spectra_covered(const PulsePlan& plan, const InjectionSettings& settings);

// How far the search may get past a signal's end before it gives its last line.
Index spectra_to_settle(const DriftPlan& plan);
Index spectra_to_settle(const PulsePlan& plan);

}  // namespace beamsift
