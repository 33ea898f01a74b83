#pragma once

#include "io/logs/logged_observation.hpp"
#include "pipeline/beams/field.hpp"

namespace beamsift::io {

// A node's observation, with its beams numbered as in the merged log.
struct NodeObservation {
  std::string node;
  Json record;
  LoggedObservation logged;
  double heard_s = 0;
};

// One node's line of an event, likewise.
struct NodeCandidate {
  std::shared_ptr<const NodeObservation> from;
  Candidate candidate;
  std::string text;
};

// Puts the lines of one event to the rules that a single search applies to its beams.
class JointVerdict {
 public:
  using Observers = std::map<std::string, const NodeObservation*>;  // by their ids

  explicit JointVerdict(BeamSettings settings) : settings_(std::move(settings)) {}

  // The merged line. The first of `members` leads. `lookers` are all that could have seen it. `track_id`
  // replaces the
  // leader's, if that has one.
  LoggedCandidate judge(std::span<const NodeCandidate* const> members, Observers observers,
                        const std::string& track_id);

 private:
  using BeamKey = std::pair<Index, std::string>;  // a beam's number, and its observation
  void map_beams(const Observers& observers);

  BeamSettings settings_;
  std::vector<std::string> mapped_;   // the observations that these two are of
  std::map<BeamKey, Index> indices_;  // in `field_`, where the bands of one beam share a place
  std::optional<BeamField> field_;
};

}  // namespace beamsift::io
