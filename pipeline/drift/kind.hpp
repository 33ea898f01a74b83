#pragma once

// The search for narrowband signals that drift in frequency, as the rest of the program sees it.
// docs/drift-search.md explains the method. Each beam of each window goes through these folders in turn:
//
//   calibration/  removes the bandpass, and scales the noise to a standard deviation of 1
//   first_pass/   sums every track approximately, and keeps the peaks as seeds
//   fit/          fits a track around each seed, and takes each signal out before searching again
//   verdicts/     compares the beams, joins the tiles, and makes the candidates
//
// plan.hpp fixes what is searched, memory.hpp cuts the band into tiles, and pass.cpp runs the steps. signal/
// simulates and injects tones, and cadence/ compares finished searches of ON and OFF scans.

#include "pipeline/drift/plan.hpp"
#include "pipeline/graph/search.hpp"
#include "pipeline/graph/search_kind.hpp"

namespace beamsift {

struct DriftKernels;

// The drift search's entry in the registry. SearchKind states the contract of each override.
class DriftKind final : public SearchKind {
 public:
  explicit DriftKind(KernelMakers<DriftKernels> makers) : SearchKind("drift", "tones"), kernels(makers) {}

  Fields settings_fields(SearchSettings& settings) const override {
    return fields_of(settings.of<DriftSettings>());
  }
  Fields injection_fields(InjectionSettings& injection, const SearchSettings& search) const override {
    return fields_of(injection.of<ToneInjection>(), search.of<DriftSettings>());
  }
  Fields candidate_fields(Candidate& candidate) const override { return tone_fields(candidate); }
  double slant(const Candidate& candidate) const override { return tone_of(candidate).drift_hz_s; }
  double window_s(const Candidate& candidate) const override { return tone_of(candidate).duration_s; }
  bool divides_band() const override { return true; }

  std::shared_ptr<const Search> plan(const Header& header, BeamField field,
                                     const SearchSettings& settings) const override;
  Index lookahead(const Header& header, const SearchSettings& settings,
                  const BufferSettings& buffer) const override;
  double longest_signal_s(const Header& /*header*/, const SearchSettings& settings) const override {
    return settings.of<DriftSettings>().window_s;
  }
  Cut cutout_region(const Candidate& candidate, const Header& header,
                    const SearchSettings& settings) const override;

  // verdicts/matching.cpp defines these four.
  Locus repeat_locus(const Candidate& candidate, const SearchFrame& frame, double window_s,
                     double shift_s) const override;
  std::optional<double> repeat_distance(const Candidate& a, const SearchFrame& a_frame, const Candidate& b,
                                        const SearchFrame& b_frame, double shift_s) const override;
  Locus event_locus(const Candidate& candidate, const SearchFrame& frame) const override;
  bool same_event(const Candidate& a, const Candidate& b, const SearchFrame& frame) const override;

  // Wraps a plan that has been made already. This kind must outlive the result.
  std::shared_ptr<const Search> search(DriftPlan plan) const;

  const KernelMakers<DriftKernels> kernels;
};

// Search::start() and Search::signal_model() of the drift search, in pass.cpp and signal/injected_tone.cpp.
// The plan, and for a pass also the memory plan, the search and the queues, must outlive the result.
std::unique_ptr<Pass> start_pass(const DriftPlan& plan, const MemoryPlan& memory, const Search& search,
                                 Queues queues, KernelMakers<DriftKernels> kernels);
SignalModel signal_model(const DriftPlan& plan, const ToneInjection& settings);

}  // namespace beamsift
