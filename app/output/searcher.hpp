#pragma once

#include "app/output/attempt.hpp"
#include "app/service/file_feed.hpp"
#include "io/input_settings.hpp"
#include "io/net/feed.hpp"
#include "library/machine.hpp"
#include "library/memory_ledger.hpp"
#include "pipeline/graph/divided_search.hpp"

namespace beamsift::app {

// Throws MemoryError, with the figure, if a stream may not hold that much.
void require_stream_room(double bytes, Index allowed_bytes);

// Takes observations from their files or streams to the logs. Several threads may each search one.
// A fault in the input is logged and returned. A fault in the device or the logs is thrown.
class Searcher {
 public:
  // A search with all its memory.
  struct Prepared {
    Plan plan;
    MemoryLedger::Loan loan;
    DividedSearch search;
  };
  // One that waits for a sender that cannot wait. Allocating it can hold up every thread of the process, and
  // so lose packets.
  struct Standby {
    std::string name;
    SpeadLayout layout;
    io::Json settings;  // that it was prepared for
    std::unique_ptr<Prepared> prepared;
  };
  Searcher(io::OutputFolder& output, Machine& machine, const config::Config& config)
      : output_(output),
        machine_(machine),
        buffer_(config.buffer),
        recogniser_(output, machine.pool),
        ledger_(*machine.backend, config.buffer),
        products_(output, config.products, machine.pool.threads()) {}

  // How the log has an observation, once it has been searched or recognised.
  struct Searched {
    std::string id;
    io::Status status;
  };
  // Both may throw StoppedEarly.
  Searched search(const Job& job, const Inputs& inputs);
  void search(const Job& job, FileFeed& feed);
  io::Status search(const Job& job, io::Feed& feed, Standby* standby = nullptr);
  // Prepares it for the job, unless it is. Throws InputError if it cannot.
  void stand_by(const Job& job, Standby& standby);
  // Logs a stream that had no header.
  void refuse(const Job& job, const std::string& input, const std::string& error);

  BackendLimits limits() { return ledger_.limits(); }
  Recogniser& recogniser() { return recogniser_; }
  const Products& products() const { return products_; }

 private:
  using Term = MemoryLedger::Term;

  std::unique_ptr<Prepared> prepare(const Job& job, const std::string& name, Plan plan, Intake intake,
                                    Term term = Term::passing);
  MemoryLedger::Loan borrow(const Job& job, const std::string& name, const MemoryBudget& amount, Term term);
  // Gives the observation its id. Returns how the log has it, if it is not to be searched again.
  std::optional<Searched> recognise(const Job& job, const Inputs& inputs, io::Observation& observation);
  // Searches without logging anything. Empty if that fails.
  std::optional<std::vector<Candidate>> rehearse(const Job& job, const Inputs& inputs,
                                                 const io::Observation& observation);
  io::Status run(const Job& job, Attempt& attempt, const Inputs& inputs);
  // `ended` is called between the search and its record.
  io::Status run(const Job& job, Attempt& attempt, io::Feed& feed, Standby* standby,
                 const std::function<void()>& ended = {});

  io::OutputFolder& output_;
  Machine& machine_;
  BufferSettings buffer_;
  Recogniser recogniser_;
  MemoryLedger ledger_;
  std::atomic<Index> next_worker_ = 0;
  Products products_;
};

}  // namespace beamsift::app
