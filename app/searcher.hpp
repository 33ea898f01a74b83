#pragma once

#include "app/attempt.hpp"
#include "app/inputs.hpp"
#include "app/machine.hpp"
#include "app/memory_ledger.hpp"
#include "io/net/feed.hpp"

namespace beamsift::app {

// Throws MemoryError, with the figure, if a stream may not hold that much.
void require_stream_room(double bytes, const MemoryBudget& budget);

// Takes observations from their files or streams to the logs. Several threads may each search one.
// A fault in the input is logged and returned. A fault in the device or the logs is thrown.
class Searcher {
 public:
  Searcher(io::OutputFolder& output, Machine& machine, const BufferSettings& buffer)
      : output_(output), machine_(machine), buffer_(buffer), ledger_(*machine.backend, buffer) {}

  io::Status search(const Job& job, const Inputs& inputs);
  io::Status search(const Job& job, io::Feed& feed);
  // Logs a stream that had no header.
  void refuse(const Job& job, const std::string& input, const std::string& error);

  BackendLimits limits() { return ledger_.limits(); }

 private:
  struct Prepared;

  std::unique_ptr<Prepared> prepare(const Attempt& attempt, Plan plan, Intake intake);
  MemoryLedger::Loan borrow(const Attempt& attempt, const MemoryBudget& amount);
  io::Status run(Attempt& attempt, io::Feed& feed);

  io::OutputFolder& output_;
  Machine& machine_;
  BufferSettings buffer_;
  MemoryLedger ledger_;
};

}  // namespace beamsift::app
