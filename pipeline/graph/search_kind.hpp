#pragma once

// A kind of search, as everything outside its own folder sees it, and the registry of all kinds.

#include "pipeline/beams/field.hpp"
#include "pipeline/core/candidate.hpp"
#include "pipeline/core/settings.hpp"

namespace beamsift {

class Search;

struct Cut;

// What must be known of an observation to compare its candidates with another's, or to cut one out.
struct SearchFrame {
  Header header;
  SearchSettings settings;
};

// Where a candidate lies along one axis that its kind chooses, such as time. Any candidate that could be the
// same signal lies within `reach` of it.
struct Locus {
  double place;
  double reach;
};

// One kind of search, such as for drifting tones or for dispersed pulses. It has no state that changes, so
// any thread may use it. To add a kind, implement this and Search, and pass it to add_search_kind(). The
// configuration, the flags, the graph, the logs and `candidates` then know it. tests/search/toy_kind.cpp is a
// whole example.
class SearchKind {
 public:
  // Whether data should get this search when the user names none. `why` gives the reason for a message, such
  // as "its channels are 100 Hz or wider".
  struct Suitability {
    bool suits = false;
    const char* why = nullptr;
  };

  // `name` is its section of the configuration, and `kind` in the logs. `signals` says what it finds, as
  // "pulses".
  SearchKind(const char* its_name, const char* its_signals) : name(its_name), signals(its_signals) {}
  virtual ~SearchKind() = default;

  // The field table of this kind's settings. It must have a row "snr", the threshold.
  virtual Fields settings_fields(SearchSettings& settings) const = 0;
  // Why its settings contradict each other, or null.
  virtual const char* fault_in(const SearchSettings& /*settings*/) const { return nullptr; }
  // The field table of the ranges that its test signals are drawn from. Each range gets bounds that suit
  // `search`, and a default if it has no value yet. A row whose name ends in "snr" is set by the key
  // `injection.snr`.
  virtual Fields injection_fields(InjectionSettings& /*injection*/, const SearchSettings& /*search*/) const {
    return {};
  }

  // These two choose and plan a search. plan() throws InputError if the data are outside the search's limits.
  virtual Suitability suitability(const Header& /*header*/) const { return {}; }
  virtual std::shared_ptr<const Search> plan(const Header& header, BeamField field,
                                             const SearchSettings& settings) const = 0;
  // Whether plan() keeps to `settings.shard`.
  virtual bool divides_band() const { return false; }
  // The spectra that a stream must hold at once: enough for a window, and to give the plan that a file would
  // get.
  virtual Index lookahead(const Header& header, const SearchSettings& settings,
                          const BufferSettings& buffer) const = 0;
  // How long one signal can last, which is how far the searches of two neighbouring files must overlap.
  virtual double longest_signal_s(const Header& header, const SearchSettings& /*settings*/) const {
    return header.spectrum_s;
  }

  // The field table of the values that only this kind's candidates have.
  virtual Fields candidate_fields(Candidate& candidate) const = 0;
  // The value that says how a candidate's track slants through time and frequency: a DM, or a drift.
  virtual double slant(const Candidate& /*candidate*/) const { return 0; }
  // The frequencies that a candidate covers, in MHz.
  virtual Bounds band(const Candidate& candidate) const {
    return {candidate.frequency_mhz, candidate.frequency_mhz};
  }
  // The length of a candidate's window, if a lasting signal gets a candidate in each window. Otherwise 0.
  virtual double window_s(const Candidate& /*candidate*/) const { return 0; }
  // The samples of a candidate's cut-out, among those that `header` describes. The candidate must have its
  // date.
  virtual Cut cutout_region(const Candidate& candidate, const Header& header,
                            const SearchSettings& settings) const = 0;

  // These two decide whether a candidate is a repeat: a signal that another search of the same data found
  // too. Both searches saw the same noise, so their fits are close.
  //
  // repeat_locus() says where to look among the other search's candidates, whose windows last up to
  // `window_s`. repeat_distance() then compares `a` with the other search's `b`. It returns nothing if they
  // are different signals, and otherwise a distance in any unit, by which the nearest is chosen. `shift_s`
  // must be added to the other search's times. By default, a repeat has the same spectrum and channel.
  virtual Locus repeat_locus(const Candidate& candidate, const SearchFrame& frame, double window_s,
                             double shift_s) const;
  virtual std::optional<double> repeat_distance(const Candidate& a, const SearchFrame& a_frame,
                                                const Candidate& b, const SearchFrame& b_frame,
                                                double shift_s) const;
  // These two decide in the same way, for `beamsift merge`, whether two nodes with different beams or bands
  // saw one signal. `frame` is that of the first candidate. The Locus's `place` must not depend on the frame.
  virtual Locus event_locus(const Candidate& candidate, const SearchFrame& frame) const {
    return repeat_locus(candidate, frame, 0, 0);
  }
  virtual bool same_event(const Candidate& a, const Candidate& b, const SearchFrame& frame) const {
    return repeat_distance(a, frame, b, frame, 0).has_value();
  }

  const std::string name;
  const char* const signals;
};

// The registry. There is one for the process, since whatever reads a log must know the same kinds as whatever
// wrote it. Add kinds before other threads start; each must outlive all searches. Adding a name again does
// nothing.
void add_search_kind(const SearchKind& kind);
const std::vector<const SearchKind*>& search_kinds();
// Null if there is none of that name.
const SearchKind* find_search_kind(std::string_view name);

// The kind that the settings ask for. If they ask for several, the choice is among those, and if for none,
// among all. It is then the last one in the registry that suits the data, or the first if none does. `why`,
// if given, is then set to the reason.
const SearchKind& choose_search_kind(const Header& header, const SearchSettings& settings,
                                     const char** why = nullptr);

// Plans the search that choose_search_kind() gives.
inline std::shared_ptr<const Search> plan_search(const Header& header, const BeamField& field,
                                                 const SearchSettings& settings) {
  return choose_search_kind(header, settings).plan(header, field, settings);
}
// The SearchKind::lookahead() of the kind that choose_search_kind() gives.
inline Index lookahead(const Header& header, const SearchSettings& settings, const BufferSettings& buffer) {
  return choose_search_kind(header, settings).lookahead(header, settings, buffer);
}

// One section of the settings: a kind's own, "beams", "part", "samples", "header" or "voltages".
struct SettingGroup {
  std::string name;
  Fields fields;
  Fields changed;                    // those that are not at their defaults
  const SearchKind* kind = nullptr;  // whose section it is
};
std::vector<SettingGroup> setting_groups(SearchSettings& settings);
// The field table of the `injection` section: the common rows, and then those of `kind`, or of every kind if
// it is null.
Fields injection_fields(InjectionSettings& injection, const SearchSettings& search,
                        const SearchKind* kind = nullptr);

// The injection settings in words, for the user.
std::string injection_text(InjectionSettings injection, const SearchSettings& search);

// The whole table of a candidate, which must have its kind.
inline Fields fields_of(Candidate& candidate) {
  return fields_of(candidate, candidate.kind->candidate_fields(candidate));
}

}  // namespace beamsift
