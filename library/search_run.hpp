#pragma once

#include "library/search.hpp"
#include "pipeline/injection/injector.hpp"

namespace beamsift {

// One search of one observation, from its id to its record. It passes the candidates on, injects the test
// signals, collects what went wrong, and decides the status. Only search() uses it.
class SearchRun {
 public:
  // `name` is the input's, for messages. `context` must have a machine. Both references must outlive the run.
  SearchRun(std::string name, const OnCandidate& on_candidate, const SearchContext& context);

  const std::string& name() const { return name_; }
  const io::Observation& observation() const { return *observation_; }
  // Must come first. It may come again, but only with the same id once there are candidates.
  void identify(io::Observation observation);
  // Keeps the observation from being complete. The text must name its input.
  void add_error(std::string error) { errors_.push_back(std::move(error)); }
  // Says that something other than the input cut it short, so that another try may get further.
  void interrupt() { result_.interrupted = true; }
  void add_traffic(const io::PacketTraffic& traffic) { result_.traffic = traffic; }
  // Warns if its one beam declares that it is one of several.
  void note_if_alone() const;

  // Comes before the graph runs, and returns what SearchContext::planned does.
  Recording* start(std::shared_ptr<const Search> search);
  // After start(): null unless it injects. The injector's signals must be added to all that the graph reads.
  Injector* injector() { return injector_ ? &*injector_ : nullptr; }
  // For the graph. `reviewer` may be null, and otherwise gets the candidates too.
  RunHooks hooks(Reviewer* reviewer = nullptr);

  // Each of these ends the run, and returns its record.
  io::Json conclude(const Outcome& outcome);
  io::Json fail();
  // Returns what `search` does. If that throws for the input or for memory, the run fails with that cause. If
  // it throws for the GPU, the run fails and the error is thrown on.
  io::Json guard(const std::function<io::Json()>& search);

 private:
  void give_out(std::vector<Candidate> candidates);
  // Returns the record of its injections.
  io::Json end_injecting(Injector& injector) const;
  io::Json finish(io::Status status);

  std::string name_;
  const OnCandidate& on_candidate_;
  const SearchContext& context_;
  std::optional<io::Observation> observation_;
  std::shared_ptr<const Search> search_;
  std::optional<Injector> injector_;
  std::vector<std::string> errors_;
  io::RunResult result_;
  Stopwatch watch_;
};

}  // namespace beamsift
