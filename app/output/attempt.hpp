#pragma once

#include "app/output/job.hpp"
#include "app/output/products.hpp"
#include "pipeline/graph/plan.hpp"
#include "pipeline/injection/injector.hpp"

namespace beamsift::app {

// One try at an observation: writes its lines, judges its outcome and logs its ending.
class Attempt {
 public:
  Attempt(const Job& job, std::string name, io::OutputFolder& output, std::string backend)
      : job_(job), name_(std::move(name)), output_(output), ending_{.backend = std::move(backend)} {}

  const std::string& name() const { return name_; }
  const io::Observation& observation() const { return *observation_; }
  // All that went wrong, once it has ended.
  const std::string& error() const { return ending_.error; }

  // Must come before the ending. It may come again, but with the same id once lines are written.
  void identify(io::Observation observation);
  // Keeps the observation from ending as complete. The text names its input.
  void add_error(std::string error) { errors_.push_back(std::move(error)); }
  bool interrupted() const { return ending_.interrupted; }
  // Warns if its one beam declares that it has fellows.
  void note_if_alone() const;
  void interrupt() { ending_.interrupted = true; }
  void add_traffic(const io::PacketTraffic& traffic) { ending_.traffic = traffic; }

  RunHooks hooks();
  // Null unless the job injects. Its signals must be added to all that the search reads.
  Injector* start_injecting(const Plan& plan);
  // Must come before the search runs.
  Products::Entry& start_products(Products& products, const Plan& plan);
  // Each logs the ending.
  io::Status conclude(const Plan& plan, const Outcome& outcome);
  io::Status fail();
  // Returns what `search` does, or else fails with its error. Only one of the device or the logs is thrown
  // on.
  io::Status guard(const std::function<io::Status()>& search);

 private:
  io::OutputFolder::Entry& entry();
  void write(io::OutputFolder::Entry& log, const std::vector<Candidate>& candidates);
  // Returns the record of its injections.
  io::Json end_injecting(Injector& injector) const;
  io::Status finish(io::Status status);

  const Job& job_;
  std::string name_;
  io::OutputFolder& output_;
  std::optional<io::Observation> observation_;
  std::optional<io::OutputFolder::Entry> entry_;
  std::optional<Products::Entry> products_;
  std::optional<Injector> injector_;
  std::vector<std::string> errors_;
  io::Ending ending_;
  Stopwatch watch_;
};

}  // namespace beamsift::app
