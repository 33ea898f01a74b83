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
  // Sets the observation, and must be the first call. It may be called again, but once there are candidates
  // the id must not change.
  void identify(io::Observation observation);
  // Notes an error, so that the observation's status cannot be `complete`. The text must name its input.
  void add_error(std::string error) { errors_.push_back(std::move(error)); }
  // Notes that something other than the input cut the search short, so that another try may get further.
  void interrupt() { result_.interrupted = true; }
  void add_traffic(const io::PacketTraffic& traffic) { result_.traffic = traffic; }
  // For an observation of one beam: warns if that beam's header declares that it is one of several.
  void note_if_alone() const;

  // Takes the planned search, and sets up the injector. Call it before the graph runs. Returns the recording
  // that SearchContext::planned gave, or null.
  Recording* start(std::shared_ptr<const Search> search);
  // The injector, after start(); null if nothing is injected. The injector's signals must be added to all
  // that the graph reads.
  Injector* injector() { return injector_ ? &*injector_ : nullptr; }
  // The hooks to run the graph with. `reviewer` may be null, and otherwise gets the candidates too.
  RunHooks hooks(Reviewer* reviewer = nullptr);

  // Each of these ends the run, and returns its record.
  io::Json conclude(const Outcome& outcome);
  io::Json fail();
  // Calls `search`, and returns the record that it gives. If it throws InputError or runs out of memory,
  // returns the record of a run that failed with that cause. If it throws DeviceError, ends the run as failed
  // and throws DeviceError too.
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
