#pragma once

#include <array>
#include <functional>
#include <map>

#include "pipeline/graph/search_kind.hpp"

namespace beamsift {

// Chooses lines. Its keys and their values are the same as flags, in a query and in a configuration file.
class CandidateFilter {
 public:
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
  });

  // Throws UsageError with the cause, which does not name the key.
  void set(const std::string& key, const std::string& text);
  // The same, with those verdicts unless it has chosen its own.
  CandidateFilter or_verdicts(const std::string& verdicts) const;

  // Why its tests contradict each other, or what a candidate can be.
  std::optional<std::string> why_nothing_passes() const;
  // Whether lines of that kind could pass all its tests.
  bool leaves_room_for(const SearchKind& kind) const;
  // The ends of that key's range, which are infinite where it has none.
  std::pair<double, double> range_of(const std::string& key) const;
  // Whether it takes all of an observation's lines or none.
  bool takes_whole_observations() const;

  bool passes(const Candidate& candidate) const;
  // Whether the tests of that one thing let lines through.
  bool admits_kind(const SearchKind& kind) const { return admits("kind", {.kind = &kind}); }
  bool admits_verdict(Verdict verdict) const { return admits("verdict", {.verdict = verdict}); }
  bool admits_beam(Index beam) const { return admits("beam", {.beam = beam}); }
  // The line has an observation's kind, id and source, and one of its times.
  bool admits_observation(const Candidate& candidate) const;

 private:
  using Test = std::function<bool(const Candidate&)>;
  static Test test_for(const std::string& key, const std::string& text);
  bool admits(const std::string& key, const Candidate& candidate) const;

  std::map<std::string, Test> tests_;
  std::map<std::string, std::string> texts_;  // as they were set
};

}  // namespace beamsift
