#pragma once

#include <any>
#include <array>
#include <cmath>
#include <memory>

#include "pipeline/core/fields.hpp"
#include "pipeline/core/header.hpp"

namespace beamsift {

struct Injection;

enum class Verdict : std::uint8_t { candidate, rfi, injection };
inline constexpr std::array kVerdictNames{"candidate", "rfi", "injection"};

// Why a candidate has its verdict, for code that must know. `Candidate::reason` says the same in words for
// people.
enum class Reason { other, impulse, zero_drift, broadband, narrowband, low_dm, other_beams, one_antenna };
// The code of a reason that is read from the logs, which hold only its words.
Reason reason_code_of(std::string_view reason);

// In place of a beam, for a signal that only the mean of the beams gave.
constexpr Index kBeamMean = -1;

// One signal that a search has measured: a pulse, or a tone in one window. The same struct goes from the
// search to the log and the products, and comes back from the log. A number that is not known is NaN.
//
// A search fills in the members from `kind` to `injection`. It counts its beams from 0, and its ids are
// unique only within the observation. io::label() then makes them the beam numbers and ids of the logs, and
// fills in the members from `observation` on.
struct Candidate {
  bool is_candidate() const { return verdict == Verdict::candidate; }
  const char* verdict_name() const { return kVerdictNames.at(static_cast<int>(verdict)); }
  // Its beam's number, or "mean".
  std::string beam_name() const { return beam == kBeamMean ? "mean" : std::to_string(beam); }
  // The beam whose samples show it best. That is kBeamMean only if no beam shows it.
  Index best_beam() const;
  // Makes a candidate that has no group a group of its own, with the other windows of its track.
  void settle_group();
  // Makes it `rfi`.
  void veto(Reason code, std::string words);

  // What only its kind of search measures, such as PulseValues. Throws std::bad_any_cast for another kind's.
  template <class Values>
  Values& as() {
    return values.has_value() ? std::any_cast<Values&>(values) : values.emplace<Values>();
  }
  template <class Values>
  const Values& as() const {
    return std::any_cast<const Values&>(values);
  }

  const SearchKind* kind = nullptr;  // the graph sets it
  std::string id;
  // For a kind that gives a signal one candidate in each window: the id of that signal's first. Otherwise
  // empty.
  std::string track_id;
  // Shared by the parts of one emitter, such as a burst's components or a comb's teeth. It is the id of one
  // of them. A search may leave it empty, and io::label() then makes it the signal's own id.
  std::string group;
  Verdict verdict = Verdict::candidate;
  Reason reason_code = Reason::other;
  std::string reason;
  double snr = NAN;
  Index beam = 0;
  std::vector<BeamSnr> beams;
  double time_s = NAN;
  double frequency_mhz = NAN;
  double valid_fraction = NAN;
  // The figure that decides between the sky and interference in one beam: how much lower the chi-squared of
  // the sky's model is than that of the best model of interference, with each model's cost counted.
  double evidence = NAN;
  // The channels that cleaning removed, or found empty, around the signal in its best beam. They are separate
  // runs in the input's order, and leave out the user's masks. The graph sets them.
  std::vector<Range> flagged_channels;
  // The values that only its kind has. as() reads them.
  std::any values;
  // The largest factor by which the canceller can have raised its S/N. It is not logged.
  double most_gain = 1;
  // The test signal that caused it, if one did. It is not read back from the logs.
  std::shared_ptr<const Injection> injection;

  std::string observation;
  // The number that the beam's own input gives it, which is `ibeam` in the logs.
  std::optional<Index> header_beam;
  std::string source;
  double ra_deg = NAN;
  double dec_deg = NAN;
  double mjd = NAN;
  std::string utc;
  double mjd_barycentric = NAN;
  double frequency_barycentric_mhz = NAN;
  std::string known;  // the name of the catalogue's source that it matches

  // A person's judgement. It is kept beside the logs, so only a reader that asks for labels sets it.
  std::string label;
};

// How much later `b` is than `a`. Both must have their dates.
inline double seconds_apart(const Candidate& a, const Candidate& b) { return (b.mjd - a.mjd) * kDaySeconds; }

// The table of a logged candidate: the fields that all kinds have, with its kind's own put in among them.
Fields fields_of(Candidate& candidate, const Fields& of_its_kind);

}  // namespace beamsift
