#pragma once

#include <string_view>

#include "pipeline/graph/search_kind.hpp"
#include "pipeline/injection/injected_signal.hpp"

namespace beamsift {

// Draws one observation's test signals, in order of time. They depend only on the settings, the plan and the
// observation's id.
//
// A Turn is the time and place of one signal. Turns start on a regular grid, one interval of 1 / per_hour()
// apart. The grid has a random phase, so data shorter than an interval get their share on average. Each turn
// is then delayed at random by up to half an interval, so the signals keep step with nothing periodic, and
// never bunch.
class Schedule {
 public:
  // `observation` is the observation's id. The search must outlive the schedule and its signals.
  Schedule(const Search& search, SignalModel model, const InjectionSettings& settings,
           std::string_view observation);

  // The rate of signals. It is less than the settings ask for, if their rate would cover too much of the
  // data.
  double per_hour() const { return per_hour_; }

  // The next signal if it starts before that spectrum, or else null.
  std::unique_ptr<InjectedSignal> take_before(Index spectrum);
  // The search starts afresh at that spectrum. Returns the signals whose turns came before it.
  std::vector<std::unique_ptr<InjectedSignal>> restart_at(Index spectrum);

 private:
  double turn_time() const;
  void draw_next();
  std::unique_ptr<InjectedSignal> take();

  const Search& search_;
  SignalModel model_;
  Dice dice_;
  double per_hour_ = 0;
  double interval_ = 0;  // in spectra
  double phase_ = 0;
  double first_place_ = 0;
  Index turn_ = -1;
  Index number_ = 0;
  Index origin_ = 0;
  std::unique_ptr<InjectedSignal> next_;  // null once the turns are past the data's end
};

}  // namespace beamsift
