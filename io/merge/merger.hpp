#pragma once

// The heart of `beamsift merge` for live nodes: it groups their candidates into events. See docs/scaling.md.

#include <deque>
#include <list>
#include <unordered_set>

#include "io/logs/field_records.hpp"
#include "io/logs/output_folder.hpp"
#include "io/merge/joint_verdict.hpp"
#include "io/products/outcomes.hpp"

namespace beamsift::io {

// A node repeats the record of a running observation this often, so that the merger knows of beams that have
// no candidate. The value is a judgement.
constexpr double kAnnounceS = 30;

// Joins the nodes' messages into one merged candidate for each event. The candidates of one event are called
// twins. A candidate waits a fixed time for its twins, so no node can stall the merger. A message that comes
// again has no effect. The caller brings the messages and the time, in seconds on any steady clock. One
// thread at a time may use it.
class Merger {
 public:
  // `event` gets each merged candidate, with the record of its primary member's observation. `record` gets
  // the final record of each observation.
  struct Output {
    std::function<void(const Json& observation, const LoggedCandidate& event)> event;
    std::function<void(Json observation)> record;
  };

  // `output` must write to `folder`, because that is how the merger knows what it has given out, also in
  // earlier runs. The folder must outlive the merger.
  Merger(OutputFolder& folder, const BeamSettings& beams, double wait_s, Output output);

  // Takes the broker's message with that number. A damaged message is skipped with a warning.
  void take(Index number, std::string_view message, double now_s);
  // Gives out a batch of what has waited long enough. Returns whether more may be due.
  bool settle(double now_s);
  // Returns the number of the oldest message that has not all been given out.
  std::optional<Index> first_unsettled() const;
  // Call this when the broker has numbered its messages anew. Whatever waits then counts as message `first`,
  // since its new copy may have any number from there on.
  void forget_numbers(Index first);

 private:
  struct Held;
  using ByKey = std::multimap<double, Held*>;
  // A candidate that waits, or an event that has been given out and is kept to recognise late twins.
  struct Held : NodeCandidate {
    ByKey::iterator entry;               // in `by_key_`
    bool settled = false;                // it has been given out
    std::set<std::string> observations;  // the ids of its members' observations, once it is given out
  };
  // A candidate or an observation's final record, which waits until `due_s`.
  struct Arrival {
    Index number;  // of its message
    double due_s;
    std::unique_ptr<Held> held;  // null for a record
    Json record;
  };

  // By a node's name for a track or a group: its name in the merged log, and the time until which it may go
  // on.
  using Names = std::map<std::string, std::pair<std::string, double>>;

  static std::string joint_name(Names& names, const std::vector<Held*>& members,
                                std::string Candidate::*field, double until_s);
  // Renumbers the beams in a node's record, and keeps the observation. Returns null if it has no plan.
  std::shared_ptr<NodeObservation> note(Json& record, const std::string& node, Index first_beam,
                                        double now_s);

  bool is_new_record(const Json& record) const;
  bool lifts_veto(const Held& held, const Held& other) const;
  void hold(std::unique_ptr<Held> held, Index number, double now_s);
  // Returns the twins among the events that were given out, or else among the waiting candidates, best first.
  std::vector<Held*> twins_of(const Held& held, bool given_out);
  void give_out(Held& due);
  // Keeps an event that has been given out, with the observations of its members.
  void remember(const Candidate& event, std::set<std::string> observations);

  OutputFolder& folder_;
  double wait_s_;
  Output output_;
  JointVerdict verdict_;
  CandidateParser parser_;
  Outcomes oddities_{"late", "unreadable"};
  std::map<std::string, std::shared_ptr<NodeObservation>> observations_;
  std::deque<Arrival> arrivals_;
  std::list<Held> recent_;
  std::map<const SearchKind*, ByKey> by_key_;  // every Held, by SearchKind::event_locus()
  // The ids of the candidates in `arrivals_`, and the text of its records.
  std::unordered_set<std::string> waiting_;
  Names tracks_;
  Names groups_;
};

}  // namespace beamsift::io
