#pragma once

#include <deque>
#include <list>

#include "io/logs/line_parser.hpp"
#include "io/merge/joint_verdict.hpp"
#include "io/merge/seen_set.hpp"
#include "io/products/outcomes.hpp"

namespace beamsift::io {

// A node repeats the record of a running observation this often.
constexpr double kAnnounceS = 30;

// Joins the nodes' messages into one line for each event. A line waits a fixed time for its twins, so no node
// can stall it. Messages may come again. It has no clock or socket of its own.
class Merger {
 public:
  struct Output {
    std::function<void(const Json& observation, const Json& line)> line;
    std::function<void(Json observation)> ending;
  };

  // It recalls the lines, the endings and the last events in `directory`, the merged folder.
  Merger(const std::filesystem::path& directory, const BeamSettings& beams, double wait_s, Output output);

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
  struct Held : NodeLine {
    ByKey::iterator place;
    bool settled = false;
    std::vector<std::string> observations;  // of its members, once it is given out
  };
  struct Arrival {
    Index number;
    double due_s;
    std::unique_ptr<Held> line;  // or else
    Json ending;
  };

  ByKey& index_of(const LoggedLine& line) { return by_key_[line.pulse() ? 1 : 0]; }
  std::shared_ptr<NodeObservation> note(Json& record, const std::string& node, Index first_beam,
                                        double now_s);
  void hold(std::unique_ptr<Held> held, Index number, double now_s);
  std::vector<Held*> twins_of(const Held& held, bool given_out);
  void give_out(Held& due);
  void remember(const LoggedLine& lead, const Json& record);

  double wait_s_;
  Output output_;
  JointVerdict verdict_;
  LineParser parser_;
  Outcomes oddities_{"late", "unreadable"};
  std::map<std::string, std::shared_ptr<NodeObservation>> observations_;
  std::deque<Arrival> arrivals_;
  std::list<Held> recent_;
  std::array<ByKey, 2> by_key_;  // tones and pulses
  SeenSet seen_;                 // the nodes' lines by their ids, and their endings
  std::map<std::string, std::pair<std::string, double>>
      tracks_;  // by a node's: the merged one, and until when
};

}  // namespace beamsift::io
