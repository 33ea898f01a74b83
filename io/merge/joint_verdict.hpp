#pragma once

// Makes one merged candidate from what several nodes saw of one event. docs/scaling.md gives the rules.

#include "io/logs/logged_observation.hpp"
#include "pipeline/beams/field.hpp"

namespace beamsift::io {

// A node's observation, with its beams numbered as in the merged log.
struct NodeObservation {
  std::string node;
  Json record;
  LoggedObservation logged;
  double heard_s = 0;  // when its node last sent this record, on the merger's clock
};

// A node's candidate, with its beams numbered as in the merged log. `text` is its line as the node logged it.
struct NodeCandidate {
  std::shared_ptr<const NodeObservation> from;
  Candidate candidate;
  std::string text;
};

// Judges the candidates of one event by the coincidence rules that a single search applies to its beams. One
// thread at a time may use it.
class JointVerdict {
 public:
  using Observers = std::map<std::string, const NodeObservation*>;  // by their ids

  explicit JointVerdict(BeamSettings settings) : settings_(std::move(settings)) {}

  // Returns the merged candidate. `members` are the event's candidates. The first is the primary member,
  // whose measurements the result has. `observers` are all the observations that could have seen the event.
  // `track_id` and `group` replace the primary member's, if that has them.
  LoggedCandidate judge(std::span<const NodeCandidate* const> members, Observers observers,
                        const std::string& track_id, const std::string& group);

 private:
  using BeamKey = std::pair<Index, std::string>;  // a beam's number, and its observation's id
  // Builds `indices_` and `field_`, unless they were built for the same observers.
  void map_beams(const Observers& observers);

  BeamSettings settings_;
  std::vector<std::string> mapped_;   // the ids of those observers
  std::map<BeamKey, Index> indices_;  // into `field_`, where different bands of one beam share an index
  std::optional<BeamField> field_;
};

}  // namespace beamsift::io
