#pragma once

// The filters by which users choose candidates, for listings, plots, triggers and VOEvents.

#include <array>
#include <functional>
#include <map>

#include "pipeline/graph/search_kind.hpp"

namespace beamsift {

// What users write for a field that has no value.
constexpr std::string_view kNoValue = "none";

// A set of tests, at most one for each key, all of which a candidate must pass. Flags, the page's queries and
// the configuration file use the same keys and values. Threads may share a filter that is no longer being
// set.
class CandidateFilter {
 public:
  // One test that users can ask for. `form` and `help` are for the usage text.
  struct Key {
    const char* name;
    std::string_view form;
    const char* help;
    const char* kind;  // null, unless it tests the slant of that kind of search and passes no other kind

    bool is_range() const { return form.find("MAX") != std::string_view::npos; }
    bool is_choice() const { return form == "LIST"; }
  };
  static constexpr auto kKeys = std::to_array<Key>({
      {"kind", "LIST", "drift or pulse"},
      {"verdict", "LIST", "Of candidate, rfi and injection, with commas"},
      {"snr", "MIN[:MAX]", "S/N"},
      {"beam", "LIST", "The strongest beam: numbers or mean, with commas"},
      {"time", "[MIN]:[MAX]", "Seconds from the start of the observation"},
      {"mjd", "[MIN]:[MAX]", "Modified Julian date"},
      {"since", "UTC", "From this date or time, as 2024-03-01T12:00"},
      {"until", "UTC", "To the end of this date or time"},
      {"dm", "[MIN]:[MAX]", "Pulses of this DM", "pulse"},
      {"drift", "[MIN]:[MAX]", "Tones of this drift, in Hz/s", "drift"},
      {"frequency", "[MIN]:[MAX]", "A tone's frequency, or any of a pulse's band, in MHz"},
      {"source", "NAME", "The source's name"},
      {"observation", "ID", "The observation's id"},
      {"group", "ID", "The parts of one emitter"},
      {"known", "NAME", "The name that a catalogue gave it, or none"},
      {"label", "LABEL", "The label that a person gave it, or none"},
  });

  // The keys that admits_observation() tests.
  static constexpr std::array kObservationKeys{"kind", "observation", "source", "mjd", "since", "until"};

  // Sets the key's test from the user's text. Throws UsageError with the cause; the caller adds the key's
  // name.
  void set(const std::string& key, const std::string& text);
  // Returns a copy that passes only `verdicts`, a list with commas, unless this filter already tests the
  // verdict.
  CandidateFilter or_verdicts(const std::string& verdicts) const;

  // Says why no candidate could ever pass, as when two tests contradict each other. Returns nothing
  // otherwise.
  std::optional<std::string> why_nothing_passes() const;
  // Whether a candidate of that kind could pass. A test of the DM, for example, passes no tone.
  bool leaves_room_for(const SearchKind& kind) const;
  // The lower and upper limit of a key that takes a range. A limit that was not given is infinite.
  std::pair<double, double> range_of(const std::string& key) const;
  // Whether the filter passes either all of an observation's candidates or none of them.
  bool takes_whole_observations() const;

  bool passes(const Candidate& candidate) const;
  // Each of these applies only the test of that one key.
  bool admits_kind(const SearchKind& kind) const { return admits("kind", {.kind = &kind}); }
  bool admits_verdict(Verdict verdict) const { return admits("verdict", {.verdict = verdict}); }
  bool admits_beam(Index beam) const { return admits("beam", {.beam = beam}); }
  // Applies only the tests of the kind, the observation's id, the source and the date. The other members of
  // `candidate` need not be set.
  bool admits_observation(const Candidate& candidate) const;

 private:
  using Test = std::function<bool(const Candidate&)>;
  static Test test_for(const std::string& key, const std::string& text);
  bool admits(const std::string& key, const Candidate& candidate) const;

  std::map<std::string, Test> tests_;
  std::map<std::string, std::string> texts_;  // by key, as the user wrote them
};

}  // namespace beamsift
