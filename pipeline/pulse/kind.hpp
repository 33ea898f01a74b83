#pragma once

// The search for dispersed pulses, as the rest of the program sees it.
// docs/pulse-search.md explains the method. Each chunk of each beam goes through these folders in turn:
//
//   cleaning/    scales each channel to unit noise, and removes interference
//   first_pass/  dedisperses approximately at every trial DM, and keeps the peaks as seeds
//   fit/         fits a pulse around each seed on the history (history.hpp), and erases it from there
//   verdicts/    compares the beams, and makes the candidates
//
// plan.hpp fixes what is searched, memory.hpp sizes the blocks, and pass.cpp runs the steps. signal/
// simulates and injects pulses.

#include "pipeline/graph/search.hpp"
#include "pipeline/graph/search_kind.hpp"
#include "pipeline/pulse/plan.hpp"

namespace beamsift {

struct PulseKernels;

// SearchKind states the contract of each function that this overrides.
class PulseKind final : public SearchKind {
 public:
  // `makers` give each device queue the kernels of its back end.
  explicit PulseKind(KernelMakers<PulseKernels> makers) : SearchKind("pulse", "pulses"), kernels(makers) {}

  Fields settings_fields(SearchSettings& settings) const override {
    return fields_of(settings.of<PulseSettings>());
  }
  Fields injection_fields(InjectionSettings& injection, const SearchSettings& search) const override {
    return fields_of(injection.of<PulseInjection>(), search.of<PulseSettings>(), injection.realistic);
  }
  Fields candidate_fields(Candidate& candidate) const override { return pulse_fields(candidate); }
  double slant(const Candidate& candidate) const override { return pulse_of(candidate).dm; }
  Bounds band(const Candidate& candidate) const override {
    return {pulse_of(candidate).band_low_mhz, pulse_of(candidate).band_high_mhz};
  }

  const char* fault_in(const SearchSettings& settings) const override;
  Suitability suitability(const Header& header) const override;
  std::shared_ptr<const Search> plan(const Header& header, BeamField field,
                                     const SearchSettings& settings) const override;
  Index lookahead(const Header& header, const SearchSettings& settings,
                  const BufferSettings& buffer) const override;
  double longest_signal_s(const Header& header, const SearchSettings& settings) const override;
  Cut cutout_region(const Candidate& candidate, const Header& header,
                    const SearchSettings& settings) const override;

  // verdicts/matching.cpp defines these four.
  Locus repeat_locus(const Candidate& candidate, const SearchFrame& frame, double window_s,
                     double shift_s) const override;
  std::optional<double> repeat_distance(const Candidate& a, const SearchFrame& a_frame, const Candidate& b,
                                        const SearchFrame& b_frame, double shift_s) const override;
  Locus event_locus(const Candidate& candidate, const SearchFrame& frame) const override;
  bool same_event(const Candidate& a, const Candidate& b, const SearchFrame& frame) const override;

  // The search for a plan that the caller has made, and perhaps adjusted. This kind must outlive the search.
  std::shared_ptr<const Search> search(PulsePlan plan) const;

  const KernelMakers<PulseKernels> kernels;
};

// These three are Search::start(), signal_model() and reviewer() for pulses. They are defined in pass.cpp,
// signal/injected_pulse.cpp and verdicts/sideband.cpp. The plan or the header must outlive what they return.
std::unique_ptr<Pass> start_pass(const PulsePlan& plan, const MemoryPlan& memory, Queues queues,
                                 KernelMakers<PulseKernels> kernels);
SignalModel signal_model(const PulsePlan& plan, const PulseInjection& settings);
std::unique_ptr<Reviewer> sideband_check(const Header& header);

}  // namespace beamsift
