#pragma once

#include <deque>
#include <list>
#include <unordered_set>

#include "io/logs/field_records.hpp"
#include "io/logs/output_folder.hpp"
#include "io/merge/joint_verdict.hpp"
#include "io/products/outcomes.hpp"

namespace beamsift::io {

// A node repeats the record of a running observation this often.
constexpr double kAnnounceS = 30;

// Joins the nodes' messages into one line for each event. A line waits a fixed time for its twins, so no node
// can stall it. Messages may come again. It has no clock or socket of its own.
class Merger {
 public:
  struct Output {
    std::function<void(const Json& observation, const LoggedCandidate& event)> event;
    std::function<void(Json observation)> record;
  };

  // `output` must write to `folder`, by which it knows what it has given out, also in earlier runs.
  Merger(OutputFolder& folder, const BeamSettings& beams, double wait_s, Output output);

  void take(Index number, std::string_view message, double now_s);
  // Gives out some of what has waited long enough. Returns whether there may be more.
  bool settle(double now_s);
  // Of the first message that has not all been given out.
  std::optional<Index> first_unsettled() const;
  // The messages are numbered anew, so the copy of one that waits may be any from `first` on.
  void forget_numbers(Index first);

 private:
  struct Held;
  using ByKey = std::multimap<double, Held*>;
  // A line that waits, or the lead of an event that has been given out.
  struct Held : NodeCandidate {
    ByKey::iterator entry;
    bool settled = false;
    std::set<std::string> observations;  // of its members, once it is given out
  };
  struct Arrival {
    Index number;
    double due_s;
    std::unique_ptr<Held> held;  // or else
    Json record;
  };

  std::shared_ptr<NodeObservation> note(Json& record, const std::string& node, Index first_beam,
                                        double now_s);

  bool is_new_record(const Json& record) const;
  bool lifts_veto(const Held& held, const Held& other) const;
  void hold(std::unique_ptr<Held> held, Index number, double now_s);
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
  std::map<const SearchKind*, ByKey> by_key_;
  std::unordered_set<std::string>
      waiting_;  // the ids of the lines in `arrivals_`, and the text of its endings
  std::map<std::string, std::pair<std::string, double>>
      tracks_;  // by a node's: the merged one, and until when
};

}  // namespace beamsift::io
